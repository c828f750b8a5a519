"""Takes a batch of runs through their stages, a second or so of generations at a time."""

import contextlib
import dataclasses
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from evorep.evolution import loop as purposes
from evorep.evolution.devices import Placement
from evorep.evolution.loop import Loop
from evorep.evolution.stage import Context
from evorep.runs import layout
from evorep.runs.progress import Display
from evorep.runs.run import Run
from evorep.runs.signals import Requests, Stopped
lazy from evorep.reports import pages
lazy from evorep.reports.timeline import with_history

SECONDS_FOR_CHAMPIONS = 2.0  # at each checkpoint; the runs of a large batch take turns
SECONDS_PER_CALL = 1.0  # short enough to answer a signal well within Slurm's grace time


def _agreed(chunk: int, stops: bool) -> tuple[int, bool]:
    """Clocks and signals differ between processes, but their calls must not."""
    if jax.process_count() == 1:
        return chunk, stops
    everyone = multihost_utils.process_allgather(np.array([chunk, stops], np.int32))
    return int(everyone[0, 0]), bool(everyone[:, 1].any())


def _next_multiple(generation: int, interval: int) -> int:
    return (generation // interval + 1) * interval


@dataclass
class Runner:
    """A team of devices, which takes up to `batch` runs at once. Every batch of a job goes through the same stages."""

    team: list[Any]
    batch: int
    requests: Requests
    display: Display
    label: str
    failures: list[BaseException]
    placements: dict[Loop, Placement] = field(default_factory=dict)

    def run(self, runs: Sequence[Run]) -> None:
        """Champions are chosen and analysed on the caller's default device, which should be a CPU."""
        for index in range(len(runs[0].job.loops)):
            self._together(self._evolve, [run for run in runs if run.header.stage == index and not run.has_ended])
            for run in [run for run in runs if run.header.stage == index and not run.has_ended]:
                self._together(self._conclude, [run])
                self._stop_if_asked(bool(self.requests.stop) and jax.process_count() == 1)

    def _together(self, work: Callable[[list[Run]], None], runs: list[Run]) -> None:
        """After a failure the runs go on in halves, so that only those fail that would have failed alone."""
        try:
            work(runs)
        except Exception as error:
            if len(runs) == 1:
                self.failures.append(error)
                with contextlib.suppress(OSError):  # the first error says more
                    runs[0].record_failure(error)
                return
            for run in runs:
                run.unsettle()
            self._together(work, runs[: len(runs) // 2])
            self._together(work, runs[len(runs) // 2 :])

    def _stop_if_asked(self, is_asked: bool) -> None:
        if is_asked:
            self.requests.ask_to_stop(signal.SIGTERM)
            raise Stopped

    def _evolve(self, runs: list[Run]) -> None:
        if not runs:
            return
        loop, config = runs[0].loop, runs[0].config
        seeds = f"seed {runs[0].seed}" if len(runs) == 1 else f"seeds {runs[0].seed} to {runs[-1].seed}"
        label = ", ".join(filter(None, [self.label, seeds, "" if runs[0].in_last_stage else loop.stage.name]))
        self.display.update(label, runs[0].generation, loop.stage.generations, None, {})
        for run in runs:
            run.rewind()
        placement = self._start(runs)
        for run in runs:
            run.save()

        size = placement.size_for(len(runs))
        chunk, saved_at, saves = 1, time.monotonic(), self.requests.saves
        while active := [run for run in runs if run.state is not None and not loop.has_ended(run.state)]:
            chunk, stop = _agreed(chunk, bool(self.requests.stop))
            if stop:
                self._checkpoint(runs)
            self._stop_if_asked(stop)
            if size != (size := placement.size_for(len(active))):
                placement.advance([run.state for run in active], [np.int32(0)] * len(active))  # compiles, off the clock
            seconds_each = self._advance(placement, active, chunk)
            chunk = max(1, min(4 * chunk, int(SECONDS_PER_CALL / seconds_each)))
            if self.requests.saves > saves or time.monotonic() - saved_at >= config.checkpoint_seconds:
                saves = self.requests.saves
                self._checkpoint(runs)
                saved_at = time.monotonic()
            self._show(label, active)

        off_grid = [run for run in runs if run.generation % config.log_every]
        self._log(placement, off_grid, is_closing=True)
        for run in runs:
            run.save()
        self.display.close(label)

    def _placement(self, run: Run, context: Context) -> Placement:
        if run.loop not in self.placements:
            team = layout.trusted(self.team, run.loop, run.seed, context, self.display.say)
            self.team, self.batch = team, self.batch if team == self.team else 1
            self.placements[run.loop] = Placement(run.loop, self.team, self.batch)
        return self.placements[run.loop]

    def _start(self, runs: list[Run]) -> Placement:
        """Founds and measures the runs that are new, while the loop compiles."""
        loop, fresh = runs[0].loop, [run for run in runs if run.state is None]
        contexts = [run.context if run.header.stage else loop.stage.begin(run.context, None) for run in fresh]
        context = contexts[0] if fresh else runs[0].context
        placement, shapes = self._placement(runs[0], context), jax.eval_shape(loop.start, np.uint32(0), context)
        for run in runs:
            run.note_platform(placement.home)
        blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        with ThreadPoolExecutor(1) as pool:
            compiling = pool.submit(placement.advance, [blank] * len(runs), [np.int32(0)] * len(runs))  # no generations
            if fresh:
                for run, state in zip(
                    fresh, placement.start([np.uint32(x.seed) for x in fresh], contexts), strict=True
                ):
                    run.state = state
                self._log(placement, fresh)
            compiling.result()
        return placement

    def _advance(self, placement: Placement, runs: list[Run], chunk: int) -> float:
        """Evolves up to `chunk` generations, stopping at reviews and log rows. Returns the seconds for each."""
        stage, log_every = placement.loop.stage, runs[0].config.log_every
        intervals = [log_every, *([stage.review.every] if stage.review else [])]
        before = [run.generation for run in runs]
        untils = [min(now + chunk, stage.generations, *(_next_multiple(now, n) for n in intervals)) for now in before]
        started = time.perf_counter()
        states = placement.advance([run.state for run in runs], [np.int32(until) for until in untils])
        seconds = time.perf_counter() - started
        for run, state, old in zip(runs, states, before, strict=True):
            run.state = state
            run.header.seconds += seconds
            run.header.timed_generations += run.generation - old
        if stage.review and (due := [run for run in runs if run.generation % stage.review.every == 0]):
            for run, state in zip(due, placement.review([run.state for run in due]), strict=True):
                run.state = state
        self._log(placement, [run for run in runs if run.generation % log_every == 0])
        for run in runs:
            run.settle()
        return seconds / max(until - old for until, old in zip(untils, before, strict=True))

    def _log(self, placement: Placement, runs: list[Run], is_closing: bool = False) -> None:
        for run, row in zip(runs, placement.measure([run.state for run in runs]) if runs else [], strict=True):
            run.log(row, is_closing)

    def _show(self, label: str, runs: list[Run]) -> None:
        first = runs[0]
        names = [name for name in first.job.model.curves if name in first.latest] or list(first.latest)[:2]
        means = {name: np.mean([run.latest[name] for run in runs if run.latest]) for name in names}
        timed = first.header.timed_generations
        seconds_each = first.header.seconds / timed if timed else None
        self.display.update(label, first.generation, first.loop.stage.generations, seconds_each, means)

    def _checkpoint(self, runs: Sequence[Run]) -> None:
        for run in runs:
            run.save()
        deadline = time.monotonic() + SECONDS_FOR_CHAMPIONS
        for run in sorted(runs, key=lambda run: run.champion_generation):
            if run.in_last_stage and run.is_writer and time.monotonic() < deadline:
                run.write_champion()

    def _conclude(self, runs: list[Run]) -> None:
        (run,) = runs
        assert run.state is not None
        if not run.in_last_stage:
            run.next_stage()
            run.settle()
        elif run.is_writer:
            self.display.say(f"{run.folder}: {'analysing' if run.config.analysis else 'scoring'} the champion")
            champion, model = run.write_champion(), run.job.model
            key = run.loop.keys(run.state.seed, run.state.generation)[purposes.FINDINGS]
            model = model.model_copy(update=model.settings_of(champion))
            if run.config.analysis:
                findings = with_history(model.analyze(key, champion), run.folder, model, key)
                pages.write_run_page(run.folder, model, findings, summary := run.summary("finished", findings.values))
            else:
                findings = dataclasses.replace(model.evaluate(key, champion), pictures=())
                pages.write_no_page(run.folder, model, findings)
                summary = run.summary("finished", {"analysed": False} | findings.values)
            run.write_summary(summary)
