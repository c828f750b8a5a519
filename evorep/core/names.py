"""Import paths. One that was read from a file is resolved only if it is ours, installed, or also given by the user."""

import inspect
import pkgutil
import re
import shlex
from collections.abc import Iterable
from typing import Any
lazy from importlib.metadata import entry_points

import pydantic

from evorep.core.contract import blame
from evorep.core.settings import InputError, explained

MODELS = {
    "social": "evorep.social.Social",
    "maze": "evorep.maze.Maze",
    "game": "evorep.social.Game",
    "belief": "evorep.social.Belief",
}
# Listed one by one, since paths that merely start with "evorep." lead to anything that evorep imports.
OWN = {
    *MODELS.values(),
    *("paper", "evorep.evolution.groups", "evorep.maze.grid_edits"),
    *(f"evorep.social.{name}" for name in ("paper_mutation", "small_edits", "local_edits", "wired_edits")),
}
KEYS = ("task._target_", "task.rule", "search.selection._target_", "search.mutation._target_")

given: set[str] = set()  # by the user, in this process


def imported(path: str, key: str) -> Any:
    given.add(path)
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{key}: cannot import {path!r} ({error})") from error
    except Exception as error:
        raise blame(f"{key}: importing {path!r}", error) from error


class Part(pydantic.BaseModel):
    """A factory named by import path, with its keyword arguments: how a YAML file plugs code in."""

    model_config = pydantic.ConfigDict(frozen=True, extra="allow")
    target: str = pydantic.Field(alias="_target_")

    def build(self, key: str, *arguments: Any) -> Any:
        """Calls the factory. `key` is where this part stands in the configuration, for error messages."""
        factory = imported(self.target, f"{key}._target_")
        try:
            inspect.signature(factory).bind_partial(*arguments, **(self.model_extra or {}))
        except TypeError as error:
            if unknown := re.search("unexpected keyword argument '(.*?)'", str(error)):
                raise InputError(f"{key}.{unknown[1]}: unknown key; correct or remove it") from error
            raise InputError(f"{key}._target_: {self.target} is no such factory ({error})") from error
        with explained(key=key):
            return factory(*arguments, **(self.model_extra or {}))


def vet(found: Iterable[tuple[str, Any]], advice: str = "") -> None:
    """Takes the keys and paths that a file names, and refuses them unless all may be resolved."""
    foreign = {(key, str(path)): None for key, path in found if str(path) not in OWN | given}
    installed = {point.value.replace(":", ".") for point in entry_points(group="evorep")} if foreign else set()
    if needed := [f"{key}={path:.200}" for key, path in foreign if path.replace(":", ".") not in installed]:
        words = shlex.join(needed).encode("unicode_escape").decode()
        raise InputError(f"it names code that is not evorep's own. If you trust it, pass {words}{advice}")
