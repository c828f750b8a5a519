"""All that leans on how Hydra works inside: its sweeper's expansion, its callbacks and the wording of its errors."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import hydra
import yaml
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from evorep.cli.arguments import CONF, check_flags, quoted
from evorep.cli.errors import explain
from evorep.core.settings import InputError, flattened
from evorep.runs import locks, ownership


class Asked(NamedTuple):
    """A job. `typed` are the keys on the command line, and `sweep` is the sweep's folder."""

    settings: Any
    typed: list[str]
    folder: Path
    sweep: Path | None
    launcher: str


Jobs = Iterator[Asked]


@dataclass
class Launch:
    """Where a launch landed and how it went. `prepare` gets every job of a grid sweep before the first one starts."""

    prepare: Callable[[Jobs], None]
    folder: Path | None = None
    is_sweep: bool = False
    swept: list[str] = field(default_factory=list)
    failure: Exception | None = None
    new_folders: list[Path] = field(default_factory=list)  # those that Hydra made, from the innermost

    def land(self, folder: Path) -> None:
        self.folder, self.new_folders = folder, [place for place in (folder, *folder.parents) if not place.exists()]
        locks.check_writable(folder)


_current: ContextVar[Launch] = ContextVar("launch")  # Hydra makes the callback itself, and cannot pass it anything


@contextmanager
def _ending_the_command() -> Iterator[None]:
    """Hydra would turn a callback's error into a warning, and go on."""
    try:
        yield
    except Exception as error:
        raise SystemExit(explain(_translated(error))) from error


class Watcher(Callback):
    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        with _ending_the_command():
            _current.get().land(Path(config.hydra.run.dir))

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        launch = _current.get()
        with _ending_the_command():
            launch.is_sweep = True
            launch.land(Path(config.hydra.sweep.dir))
            ownership.refuse_foreign(Path(config.hydra.sweep.dir), (*ownership.REPORT, "multirun.yaml"))
            if config.hydra.sweeper._target_.endswith("BasicSweeper") and config.get("distributed") is None:
                launch.prepare(_jobs(config, launch))


def _asked(composed: DictConfig, folder: Path) -> Asked:
    runtime, keys = HydraConfig.get(), [str(key) for key in composed if key != "hydra"]
    settings: Any = OmegaConf.to_container(OmegaConf.masked_copy(composed, keys), resolve=True, throw_on_missing=True)
    typed: list[str] = []
    for override in OverridesParser.create().parse_overrides([*runtime.overrides.task]):
        typed += flattened({override.key_or_group: override.value()})
    task, search = (runtime.runtime.choices.get(group) for group in ("task", "search"))
    is_bare = {*flattened(settings.get("search"), "search.")} <= {"search.name", *typed}
    if is_bare and search != "fast" and (CONF / "search" / f"{search}.yaml").exists():
        raise InputError(f"search={search}: task={task} has no such search, as there is no recipe/{task}_{search}.yaml")
    sweep = Path(runtime.sweep.dir) if runtime.mode == RunMode.MULTIRUN else None
    return Asked(settings, typed, folder, sweep, runtime.launcher._target_.rpartition(".")[2])


def _jobs(sweep: DictConfig, launch: Launch) -> Jobs:
    loader = GlobalHydra.instance().config_loader()
    given = [f"{key}={value}" for key, value in (sweep.hydra.sweeper.params or {}).items()]
    overrides = OverridesParser.create(loader).parse_overrides([*given, *sweep.hydra.overrides.task])
    launch.swept = [override.get_key_element() for override in overrides if override.is_sweep_override()]
    taken = set()
    for number, arguments in enumerate(BasicSweeper.split_arguments(overrides, None)[0]):
        composed = loader.load_sweep_config(sweep, list(arguments))
        with open_dict(composed):
            composed.hydra.job.num = composed.hydra.job.id = number
        HydraConfig.instance().set_config(composed)
        folder = Path(sweep.hydra.sweep.dir, str(composed.hydra.sweep.subdir))
        if folder in taken:
            raise InputError(f"hydra.sweep.subdir: two jobs would share {folder}")
        taken.add(folder)
        yield _asked(composed, folder)


def _translated(error: Exception) -> Exception:
    """Hydra's complaints about a configuration, as one line."""
    if not isinstance(error, HydraException | OmegaConfBaseException | yaml.YAMLError):
        return error
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if lines[0].startswith("Could not override") and "To append" in str(error):
        return InputError(f"{lines[0].split("'")[1]}: unknown key; evorep run --cfg job lists the keys")
    cut = [index for index, line in enumerate(lines) if line.startswith(("Config search path", "See http", "full_key"))]
    return InputError(" ".join(lines[: min(cut, default=None)]))


def composed(overrides: Sequence[str]) -> Any:
    """One job's settings, as plain data."""
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        return OmegaConf.to_container(hydra.compose("config", [*map(quoted, overrides)]), resolve=True)


def run_job(evolve: Callable[[Asked, str], float], composed: DictConfig) -> float:
    """Calls `evolve(job, label)`, in whichever process the launcher chose."""
    runtime, launch = HydraConfig.get(), _current.get(None)
    is_sweep, swept = runtime.mode == RunMode.MULTIRUN, launch.swept if launch else []
    try:
        label = " ".join(override for override in runtime.overrides.task if override.split("=")[0] in swept)
        folder = Path(os.path.relpath(runtime.runtime.output_dir))
        return evolve(_asked(composed, folder), label)
    except Exception as error:
        if is_sweep or launch is None:
            raise
        launch.failure = _translated(error)  # Hydra would add a line of its own to the message
        return math.nan


def main(task: Callable[[DictConfig], float], prepare: Callable[[Jobs], None], arguments: list[str]) -> Launch:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us, unprinted
    check_flags(arguments)
    completes = any(argument.startswith(("-sc", "--shell-completion")) for argument in arguments)
    sys.argv = ["evorep" if completes else "evorep run", *map(quoted, arguments)]
    with _current.set(launch := Launch(prepare)):
        try:
            hydra.main(version_base="1.3", config_path=str(CONF), config_name="config")(task)()
        except Exception as error:
            launch.failure = _translated(error)
    return launch
