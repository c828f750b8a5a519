"""Overrides as people type them, and the flags of Hydra's that would pass a configuration over in silence."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from evorep.core.settings import InputError

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
PATH_KEYS = ("init", "task.partner", "task.drawing", "output", "hydra.run.dir", "hydra.sweep.dir")


def quoted(argument: str) -> str:
    """Hydra's grammar lacks accents, `=` and brackets, and reads `1.10` as a number, so such a path gets quotes."""
    key, _, value = argument.partition("=")
    if key.lstrip("+") not in PATH_KEYS or value.startswith(("'", '"', "${", "choice(", "glob(")):
        return argument
    try:
        found = OverridesParser.create().parse_override(argument)
        if found.is_sweep_override() or isinstance(found.value(), str | None):
            return argument
    except HydraException:
        pass
    pieces = [value] if "," not in value or Path(value).exists() else value.split(",")
    return f"{key}=" + ",".join(map(in_quotes, pieces))


def in_quotes(text: str) -> str:
    return "'" + re.sub(r"(\\*)('|$)", lambda x: 2 * x[1] + (x[2] and "\\'"), text) + "'"


def is_sweep(argument: str) -> bool:
    try:
        return OverridesParser.create().parse_override(quoted(argument)).is_sweep_override()
    except HydraException:  # a flag, or a mistake that the command will name
        return False


def _values(arguments: Sequence[str], short: str, long: str) -> list[str]:
    words = [word for argument in arguments for word in (argument.split("=", 1) if argument[:1] == "-" else [argument])]
    return [
        value for flag, value in itertools.pairwise(words) if flag == short or (len(flag) > 9 and long.startswith(flag))
    ]


def check_flags(arguments: Sequence[str]) -> None:
    if _values(arguments, "-cp", "--config-path"):
        raise InputError("-cp would drop evorep's own configuration and its checks; add a folder to it with -cd")
    name = next(reversed(_values(arguments, "-cn", "--config-name")), "config").removesuffix(".yaml")
    for folder in map(Path, _values(arguments, "-cd", "--config-dir")):
        if name == "config" and (folder / "config.yaml").exists():
            raise InputError(
                f"{folder / 'config.yaml'}: Hydra would ignore it, since evorep has a config.yaml of its own. A run's "
                "is only a record: use evorep resume, or give its keys as overrides. Rename one that you wrote"
            )
        for ours in CONF.glob("*/*.yaml"):
            if (theirs := folder / ours.relative_to(CONF)).exists() and theirs.read_bytes() != ours.read_bytes():
                raise InputError(f"{theirs}: Hydra would ignore it, since evorep has a file of that name; rename it")
