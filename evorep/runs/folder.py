"""Finds, checks and creates run folders."""

import contextlib
import os
from pathlib import Path

import jax
import numpy as np
import yaml

from evorep.core.files import read_json, write_atomically
from evorep.core.settings import InputError, flattened
from evorep.evolution.loop import Loop, State
from evorep.evolution.stage import Context
from evorep.runs import checkpoint, locks, ownership
from evorep.runs.checkpoint import Header, Stored
from evorep.runs.config import Config, differences, digest, parse


def _is_run(files: set[str]) -> bool:
    return not files.isdisjoint((checkpoint.NAME, checkpoint.PREVIOUS)) or {"config.yaml", "summary.json"} <= files


def find_runs(folder: Path) -> list[Path]:
    """The run folders at or under a folder, numbers in numerical order."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    found = []
    for place, subfolders, files in os.walk(folder):
        subfolders.sort(key=lambda name: (len(name), name))
        if _is_run({*files}):
            found.append(Path(place))
    return found


def stored_header(folder: Path) -> Header | None:
    """It has the configuration that the run really has, whatever became of config.yaml."""
    stored = checkpoint.load(folder)
    return None if stored is None else stored.header


def status(folder: Path) -> str | None:
    with contextlib.suppress(InputError):
        return read_json(folder / "summary.json").get("status")
    return None


def check_continues(folder: Path, config: Config, context: Context | None = None) -> bool:
    """Whether the folder holds this run already. A different one is refused, and so are files that it would replace."""
    header = stored_header(folder)
    if header is None:
        if status(folder) and (folder / "champion.json").exists():
            raise InputError(
                f"{folder}: holds a run whose checkpoint is gone, so it cannot go on; choose another folder"
            )
        ownership.refuse_foreign(folder, ownership.RUN)
        return False
    if (target := flattened(header.config).get("task._target_")) != config.task.target:
        changed = [f"task._target_ ({target!r:.100} there, {config.task.target!r} here)"]  # and it is not imported
    else:
        changed = differences(parse(header.config), config)
    if changed:
        raise InputError(
            f"{folder} holds a run with another {', '.join(changed)}; choose another folder, or use evorep resume"
        )
    if context is not None and header.inputs != digest(context):
        raise InputError(f"{folder}: an input file has changed since this run began; choose another folder")
    return True


def create(folder: Path, config: Config, context: Context) -> None:
    """Makes a run that has not started yet, unless the folder has one. From here on it needs no other file."""
    folder.mkdir(parents=True, exist_ok=True)
    with locks.locked(folder):
        if not check_continues(folder, config, context):
            # First, since it is what marks the other files as ours.
            checkpoint.save(folder, Header(config=config.as_data(), inputs=digest(context)), context, None)
            write_config(folder, config)


def write_config(folder: Path, config: Config) -> None:
    write_atomically(folder / "config.yaml", yaml.safe_dump(config.as_data(), sort_keys=False, allow_unicode=True))


def restored(file: Path, loop: Loop, stored: Stored) -> State:
    return checkpoint.restore(file, jax.eval_shape(loop.start, np.uint32(0), stored.context), stored.leaves)


def awaits_analysis(folder: Path) -> bool:
    with contextlib.suppress(InputError):
        return read_json(folder / "summary.json").get("analysed") is False
    return False


def is_finished(folder: Path, config: Config) -> bool:
    """Whether the run has ended with this limit on its generations, and has the analysis if that is asked for."""
    header = stored_header(folder)
    has_ended = header is not None and header.config["generations"] == config.generations
    return has_ended and status(folder) == "finished" and not (config.analysis and awaits_analysis(folder))
