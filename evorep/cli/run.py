"""`evorep run`: the Hydra application."""

import contextlib
import math
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import hydra
import jax
import numpy as np
import psutil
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

from evorep.cli import process
from evorep.cli.main import explain
from evorep.cli.naming import fresh_name
from evorep.runs import folder as folders
from evorep.runs import launch, records
from evorep.runs.config import Config, Job, model_class, parse
from evorep.settings import InputError

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
SECONDS_FOR_WORKERS_TO_SAVE = 5

OmegaConf.register_new_resolver("evorep.fresh_name", fresh_name, use_cache=True, replace=True)
OmegaConf.register_new_resolver("evorep.workers", lambda: len(process.gpus()) or process.cores(), replace=True)
OmegaConf.register_new_resolver("evorep.product", lambda *factors: math.prod(factors), replace=True)


def _parsed(composed: DictConfig) -> Config:
    keys = [str(key) for key in composed if key != "hydra"]
    return parse(OmegaConf.to_container(OmegaConf.masked_copy(composed, keys), resolve=True, throw_on_missing=True))


def evolve(composed: DictConfig) -> float:
    """One job, in whichever process the launcher chose. Returns its score, for sweepers that optimise."""
    try:
        return _evolve(composed)
    except Exception as error:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            raise
        Launch.failure = error  # Hydra would add a line of its own to the message
        return math.nan


def _evolve(composed: DictConfig) -> float:
    config, runtime = _parsed(composed), HydraConfig.get()
    folder = Path(os.path.relpath(runtime.runtime.output_dir))
    is_worker = multiprocessing.parent_process() is not None
    if is_worker:
        process.claim_gpu(Path(runtime.sweep.dir))
    process.configure_jax()
    process.join(config.distributed)
    swept = [override for override in runtime.overrides.task if override.split("=")[0] in Launch.swept]
    places = launch.start(config, folder, " ".join(swept), is_alone=not is_worker)
    if jax.process_index() > 0:
        return math.nan
    finished = [records.read_record(place) for place in places]
    objective = config.objective or model_class(config.task.target).objective
    if config.objective and objective not in finished[0].values:
        raise InputError(f"objective: the run has finished, but {places[0] / 'summary.json'} has no {objective}")
    return float(np.mean([record.values[objective] for record in finished])) if objective else math.nan


class Launch(Callback):
    """Notes where a launch lands, and checks every job of a sweep before the first one starts.

    Their folders are made at once too, so that `evorep resume` finds the jobs that never began.
    """

    folder: ClassVar[Path | None] = None
    swept: ClassVar[list[str]] = []
    is_sweep: ClassVar[bool] = False
    failure: ClassVar[Exception | None] = None

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        Launch.folder, Launch.is_sweep = Path(config.hydra.run.dir), False

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            Launch.folder, Launch.is_sweep = Path(config.hydra.sweep.dir), True
            if config.hydra.sweeper._target_.endswith("BasicSweeper") and config.get("distributed") is None:
                for run in [run for job in _jobs(config) for run in launch.plan(*job)]:
                    folders.create(*run)
        except Exception as error:  # Hydra would turn it into a warning and go on
            raise SystemExit(explain(_translated(error))) from error


def _jobs(sweep: DictConfig) -> Iterator[tuple[Job, Path]]:
    loader = GlobalHydra.instance().config_loader()
    given = [f"{key}={value}" for key, value in (sweep.hydra.sweeper.params or {}).items()]
    overrides = OverridesParser.create(loader).parse_overrides([*given, *sweep.hydra.overrides.task])
    Launch.swept = [override.get_key_element() for override in overrides if override.is_sweep_override()]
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
        yield Job(_parsed(composed)), folder


def _translated(error: Exception) -> Exception:
    """Hydra's complaints about a configuration, as one line."""
    if not isinstance(error, HydraException | OmegaConfBaseException | yaml.YAMLError):
        return error
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if lines[0].startswith("Could not override") and "To append" in str(error):
        return InputError(f"{lines[0].split(chr(39))[1]}: unknown key; evorep run --cfg job lists the keys")
    cut = [index for index, line in enumerate(lines) if line.startswith(("Config search path", "See http", "full_key"))]
    return InputError(" ".join(lines[: min(cut, default=None)]))


def _pass_signal_on(number: int, _: Any) -> None:
    """Lets local workers save before their launcher, once interrupted, kills them."""
    workers = [child for child in psutil.Process().children() if "loky_posix" in " ".join(child.cmdline())]
    for worker in workers:
        worker.send_signal(number)
    time.sleep(SECONDS_FOR_WORKERS_TO_SAVE if workers else 0)
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def run(arguments: list[str]) -> int:
    Launch.folder, Launch.swept, Launch.failure = None, [], None
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us, unprinted
    sys.argv = ["evorep run", *arguments]
    process.configure_jax()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _pass_signal_on)
    try:
        hydra.main(version_base="1.3", config_path=str(CONF), config_name="config")(evolve)()
    except Exception as error:
        Launch.failure = error
    status = explain(_translated(Launch.failure)) if Launch.failure else 0
    if Launch.folder is None or (jax.distributed.is_initialized() and jax.process_index() > 0):
        return status
    if status and not Launch.is_sweep:
        with contextlib.suppress(OSError):
            Launch.folder.rmdir()  # Hydra made it before the job was checked; it goes only if empty
    elif Launch.folder.is_dir() and folders.find_runs(Launch.folder):
        from evorep.cli import commands  # brings SciPy and matplotlib, which would delay the first generation

        commands.report([Launch.folder])
    return status
