"""`evorep run`: the Hydra application."""

import contextlib
import math
import multiprocessing
import signal
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil
from omegaconf import DictConfig, OmegaConf

from evorep.cli import hydra_adapter, process
from evorep.cli.errors import explain
from evorep.cli.naming import fresh_name
from evorep.core import names, resources
from evorep.core.display import dispensable
from evorep.core.settings import InputError
from evorep.core.threads import on_cpu
from evorep.reports import records
from evorep.runs import conformance, launch, layout, signals
from evorep.runs import folder as folders
from evorep.runs.config import Config, Job, code_named, model_class, parse
lazy from evorep.cli import commands

SECONDS_FOR_WORKERS_TO_SAVE = 5

OmegaConf.register_new_resolver("evorep.fresh_name", fresh_name, use_cache=True, replace=True)
OmegaConf.register_new_resolver("evorep.workers", lambda: len(process.gpus()) or resources.cores(), replace=True)
OmegaConf.register_new_resolver("evorep.product", lambda *factors: math.prod(factors), replace=True)
OmegaConf.register_new_resolver("evorep.lookup", lambda key, table: table[key], replace=True)


def evolve(composed: DictConfig) -> float:
    """One job. Returns its score, for sweepers that optimise."""
    return hydra_adapter.run_job(_evolve, composed)


def _evolve(asked: hydra_adapter.Asked, label: str) -> float:
    process.configure_jax()
    config, is_worker = _parsed(asked), multiprocessing.parent_process() is not None
    if is_worker and asked.sweep:
        process.keep_to_one_gpu(asked.sweep)
    process.join(config.distributed, asked.folder)
    places = launch.start(config, asked.folder, label, not is_worker, asked.typed)
    objective = config.objective or model_class(config.task.target).objective
    if jax.process_index() > 0 or not objective:
        return math.nan
    return float(np.array([records.read_record(place).number(objective) for place in places], float).mean())


def _parsed(asked: hydra_adapter.Asked) -> Config:
    names.given.update(str(path) for _, path in code_named(asked.settings))
    return parse(asked.settings)


def _create_folders(jobs: hydra_adapter.Jobs) -> None:
    """Checks every job first. The folders let `evorep resume` find the jobs that never began."""
    planned = []
    for asked in jobs:
        job = Job(_parsed(asked))
        if asked.launcher == "BasicLauncher":
            layout.lay_out(job, job.config.replicates)
        elif asked.launcher in ("JoblibLauncher", "LocalLauncher"):  # here, but JAX must not start in this process
            layout.check_room(job, len(process.gpus()) or resources.cores(), resources.free_memory())
        planned += launch.plan(job, asked.folder, asked.typed)
    for run in planned:
        folders.create(*run)


def _pass_signal_on(number: int, _: Any) -> None:
    """Lets local workers save before their launcher, once interrupted, kills them."""
    workers = [child for child in psutil.Process().children() if "loky_posix" in " ".join(child.cmdline())]
    if not workers:
        signals.leave_at_once(128 + number)  # an exception could be swallowed, as in a finaliser
    for worker in workers:
        worker.send_signal(number)
    time.sleep(SECONDS_FOR_WORKERS_TO_SAVE)
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _remove_if_empty(folders: list[Path]) -> None:
    """Hydra makes a job's folder before anything is checked."""
    with contextlib.suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _check(asked: hydra_adapter.Asked, label: str) -> float:
    job = Job(config := _parsed(asked))
    with on_cpu():
        conformance.check(job, asked.typed)
    print(f"No mistake found in {config.task.target} with search={config.search.name}.")
    return 0


def _refuse_sweep(jobs: hydra_adapter.Jobs) -> None:
    raise InputError("evorep check takes one job, not a sweep")


def check(arguments: list[str]) -> int:
    def check_job(composed: DictConfig) -> float:
        return hydra_adapter.run_job(_check, composed)

    process.configure_jax()
    launched = hydra_adapter.main(check_job, _refuse_sweep, arguments)
    _remove_if_empty(launched.new_folders)
    return explain(launched.failure) if launched.failure else 0


def run(arguments: list[str]) -> int:
    process.configure_jax()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _pass_signal_on)
    launched = hydra_adapter.main(evolve, _create_folders, arguments)
    status = explain(launched.failure) if launched.failure else 0
    if launched.folder is None or (jax.distributed.is_initialized() and jax.process_index() > 0):
        return status
    if status and not launched.is_sweep:
        _remove_if_empty(launched.new_folders)
    elif launched.folder.is_dir() and folders.find_runs(launched.folder):
        with dispensable("the report"):
            commands.report([launched.folder], is_asked_for=False)
    return status
