"""A setting takes effect or is refused. Only new runs are checked, so that a stored one always resumes."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

import jax
import numpy as np

from evorep.core.batching import take
from evorep.core.settings import InputError
from evorep.evolution.stage import Recipe
from evorep.kernels.cache import nested_codes
from evorep.model import Model, numbers_in
from evorep.runs.config import Config, Job

SEARCHES = ("fast", "paper", "small_edits", "local_edits", "gru", "dense_plastic")
RUN_NUMBERS = ("generations", "episodes", "seconds_per_generation")


def refuse(idle: Mapping[str, str], chosen: Collection[str]) -> None:
    for key, reason in idle.items():
        if key in chosen:
            raise InputError(f"{key}: has no effect, since {reason}; leave it out")


def changed(settings: Model | Recipe, section: str) -> set[str]:
    """The keys that differ from their defaults."""
    return {f"{section}.{name}" for name in settings.model_dump(exclude_defaults=True)}


def _unread(job: Job) -> set[str]:
    """The search's keys that the task neither reads to make its stages nor mentions in them."""
    read = {"name", "version"}

    class Watched(Recipe):
        def __getattribute__(self, name: str) -> Any:
            read.add(name)
            return super().__getattribute__(name)

    for stage in job.model.stages(Watched.model_construct(**dict(job.config.search)), job.config.generations):
        for part in (*(getattr(stage, field.name) for field in fields(stage)), *(stage.review or ())):
            if code := getattr(getattr(part, "__wrapped__", part), "__code__", None):
                read.update(name for inner in nested_codes(code) for name in inner.co_names)
    return {f"search.{name}" for name in Recipe.model_fields if name not in read}


def _first_findings(job: Job) -> dict[str, Any]:
    """Those of a founder, for a task that does not list its scores."""
    context, best, key = job.prepare(job.config.seed), None, jax.random.key(0)
    for loop in job.loops:
        state = loop.start(np.uint32(0), loop.stage.begin(context, best))
        context, best = state.context, take(loop.candidates(state), 0)
    champion = job.model.champion(key, loop.candidates(state), context)
    model = job.model.model_copy(update=job.model.settings_of(champion))
    return (model.analyze if job.config.analysis else model.evaluate)(key, champion).values


def _check_objective(job: Job) -> None:
    model, objective = job.model, job.config.objective
    listed = model.score_names(job.config.search) if job.config.analysis else []
    known = [*RUN_NUMBERS, *filter(None, [model.objective])]
    known += listed or [*model.headline.values()] * job.config.analysis
    if objective is None or objective in known:
        return
    known += [] if listed else numbers_in(_first_findings(job))
    if objective not in known:
        nearest = difflib.get_close_matches(objective, dict.fromkeys(known), cutoff=0)
        advice = ", ".join([*nearest, *["or analysis=true"] * (not job.config.analysis)])
        raise InputError(f"objective: summary.json will have no number {objective!r}; try {advice}")


def check_operations(config: Config) -> None:
    if config.distributed is not None:
        chosen = [key for key in ("devices", "batch") if getattr(config, key)]
        refuse(dict.fromkeys(chosen, "a distributed run takes every device of every process"), chosen)


def check(job: Job, typed: Collection[str]) -> None:
    """`typed` are the keys on the command line. A recipe's own values may lie idle, but not those."""
    config, recipe = job.config, job.config.search
    if recipe.fitness and not any(recipe.fitness.values()):
        raise InputError("search.fitness: every weight is 0, which leaves nothing to select on")
    refuse(dict.fromkeys(_unread(job), "this task does not use it"), changed(recipe, "search"))
    refuse(
        {"search.name": "it is only a label, and search= chooses a search"}, typed if recipe.name in SEARCHES else ()
    )
    refuse(job.model.idle(recipe, config.init is not None), changed(job.model, "task") | {*typed})
    if config.init is not None and recipe.training is not None:
        refuse({"init": "a network that is trained by gradient starts from random weights"}, {"init"})
    if config.init is not None and type(job.model).prepare is Model.prepare:
        refuse({"init": "this task does not start from a genome"}, {"init"})
    check_operations(config)
    _check_objective(job)
