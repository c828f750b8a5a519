"""Starts and resumes jobs: checks them, claims their folders, and deals their replicates out to devices."""

import itertools
import os
import queue
import sys
import threading
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.experimental import multihost_utils

from evorep import kernels
from evorep.core.settings import InputError
from evorep.core.threads import on_cpu
from evorep.evolution.stage import Context
from evorep.runs import checkpoint, locks, ownership, progress, relevance, signals
from evorep.runs import folder as folders
from evorep.runs.config import Config, Job, differences, parse_stored
from evorep.runs.layout import lay_out
from evorep.runs.run import Run
from evorep.runs.runner import Runner

JOBS_PER_CLEARING = 4  # compiled code takes thousands of memory mappings for a job, and Linux allows 65,530 in all
_jobs_begun = itertools.count(1)


class Planned(NamedTuple):
    folder: Path
    config: Config
    context: Context


def plan(job: Job, folder: Path, typed: Collection[str] = ()) -> list[Planned]:
    """A job's runs, checked against their input files and against what the folder holds. Writes nothing."""
    config, _ = job.config, job.loops  # building the loops checks the search
    if config.seed + config.replicates > 2**31:
        raise InputError("seed: the replicates' seeds must stay below 2147483648")
    locks.check_writable(folder)
    if config.replicates > 1:
        ownership.refuse_foreign(folder, ownership.REPORT)
    for other in (folder, *folder.glob("seed-*")):
        if header := folders.stored_header(other):
            if (other == folder) != (config.replicates == 1):
                raise InputError(f"{folder} holds another kind of job (see replicates); choose another folder")
            if other != folder:
                folders.check_continues(other, config.model_copy(update={"seed": header.config.get("seed")}))
    planned = []
    for seed in range(config.seed, config.seed + config.replicates):
        place = folder if config.replicates == 1 else folder / f"seed-{seed}"
        planned.append(Planned(place, config.model_copy(update={"seed": seed, "replicates": 1}), job.prepare(seed)))
        folders.check_continues(*planned[-1])
    relevance.check(job, typed)
    return planned


def start(
    config: Config, folder: Path, label: str = "", is_alone: bool = True, typed: Collection[str] = ()
) -> list[Path]:
    """Runs a job to its end, or continues it if the folder holds the same one. Returns its run folders."""
    job = Job(config)
    lay_out(job, config.replicates)
    planned = plan(job, folder, typed)
    if jax.process_index() == 0:
        if job.ancestor:
            print(f"Starting from the champion of generation {job.ancestor[0]} of {config.init}.", file=sys.stderr)
        for run in planned:
            folders.create(*run)
    places = [run.folder for run in planned]
    if failures := _execute(job, places, label, is_alone):
        raise failures[0]
    return places


def _resumed(place: Path, changes: dict[str, Any]) -> Config:
    if (stored := checkpoint.load(place)) is None:
        raise InputError(f"{place}: has no checkpoint.npz to resume from")
    config = parse_stored(place, stored.header.config | {"distributed": None, "devices": None, "batch": None} | changes)
    reached = int(stored.leaves.get("generation", 0))
    if reached > config.generations and stored.header.stage == len(Job(config).loops) - 1:
        raise InputError(f"generations: {place} is at generation {reached} already; give at least that many")
    relevance.check_operations(config)
    if not folders.is_finished(place, config):
        locks.check_writable(place)
    return config


def resume(folder: Path, changes: dict[str, Any], only: Sequence[Path] = ()) -> list[BaseException]:
    """Continues every unfinished run under a folder, or `only` these, with some settings changed. Returns failures."""
    jobs: list[tuple[Config, list[Path]]] = []
    failures: list[BaseException] = []
    found = only or folders.find_runs(folder)
    for place in [folder] if folder in found and "generations" in changes else found:
        try:
            config = _resumed(place, changes)
        except InputError as error:
            failures.append(error)
            continue
        if jobs and not differences(jobs[-1][0], config.model_copy(update={"seed": jobs[-1][0].seed})):
            jobs[-1][1].append(place)
        else:
            jobs.append((config, [place]))
    if not jobs:
        raise failures[0] if failures else InputError(f"{folder}: holds no run")
    for config, places in jobs:
        try:
            failures += _execute(Job(config), places, Path(os.path.commonpath(places)).name * (len(jobs) > 1), True)
        except Exception as error:
            failures.append(error)
    return failures


def _execute(job: Job, places: Sequence[Path], label: str, is_alone: bool) -> list[BaseException]:
    _meet("created")
    places = [place for place in places if not folders.is_finished(place, job.config)]
    if not places:
        return []
    teams, batch, cores = lay_out(job, len(places))
    if next(_jobs_begun) % JOBS_PER_CLEARING == 0:
        jax.clear_caches()
    waiting: queue.SimpleQueue[Sequence[Path]] = queue.SimpleQueue()
    for index in range(0, len(places), batch):
        waiting.put(places[index : index + batch])
    failures: list[BaseException] = []
    held: dict[Path, Run] = {}
    idle = itertools.count(1)
    kernels.limit_threads(cores // len(teams))

    def evolve(runner: Runner, taken: Sequence[Path], claims: ExitStack) -> None:
        for place in taken:
            try:
                if jax.process_index() == 0:
                    claims.enter_context(locks.locked(place))
                held[place] = Run(place, job, display.say)
                claims.callback(held.pop, place)
            except Exception as error:
                failures.append(error)
        if runs := [held[place] for place in taken if place in held]:
            _meet("loaded")
            try:
                runner.run(runs)
            except signals.Stopped:
                for run in runs:
                    run.save_settled("interrupted")

    def work(team: list[Any]) -> None:
        runner = Runner(team, batch, requests, display, label, failures)
        while not requests.stop:
            try:
                with ExitStack() as claims, on_cpu(team):
                    evolve(runner, waiting.get_nowait(), claims)
            except queue.Empty:
                kernels.limit_threads(cores // max(1, len(teams) - next(idle)))  # the others may have this team's cores
                return
            except BaseException as error:
                failures.append(error)

    def save(status: str) -> None:
        for run in [*held.values()]:
            run.save_settled(status)

    with signals.deferred() as requests, progress.display(is_alone) as display:
        threads = [threading.Thread(target=work, args=(team,), daemon=True) for team in teams]
        for thread in threads:
            thread.start()
        requests.wait_for(threads, save)
        if requests.stop:
            display.say("Saved. Continue with evorep resume.")
    kernels.limit_threads(None)
    return failures


def _meet(name: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)
