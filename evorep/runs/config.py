"""A run's resolved configuration, checked whole before anything is compiled or written."""

import hashlib
import inspect
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, StrictBool

from evorep.core import names
from evorep.core.files import Document, genome_path, write_genome
from evorep.core.names import Part
from evorep.core.settings import Count, InputError, Settings, explained, flattened
from evorep.evolution.loop import Loop
from evorep.evolution.stage import Context, Recipe
from evorep.model import Model
from evorep.runs import history

Seed = Annotated[int, Field(ge=0, lt=2**31, strict=True)]
Generation = Annotated[int, Field(ge=0, le=10**9, strict=True)]

# These change how a run is carried out, never its result.
OPERATIONAL = (
    *("replicates", "log_every", "checkpoint_seconds", "analysis"),
    *("devices", "batch", "distributed", "objective"),
)


class Distributed(Settings):
    """Arguments of `jax.distributed.initialize`. Those left out are read from the cluster's environment."""

    coordinator: str | None = None
    processes: Count | None = None
    process: Annotated[int, Field(ge=0, strict=True)] | None = None


class Config(Settings):
    """conf/config.yaml explains each key."""

    task: Part
    search: Recipe
    generations: Generation
    seed: Seed = 0
    init: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    init_generation: Generation | None = None
    replicates: Annotated[int, Field(ge=1, le=10_000, strict=True)] = 1
    log_every: Count = 100
    checkpoint_seconds: Annotated[float, Field(ge=0, strict=True)] = 30.0
    analysis: StrictBool = True
    devices: Count | None = None
    batch: Count | None = None
    distributed: Distributed | None = None
    objective: str | None = None

    def as_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


def parse(data: Any) -> Config:
    """Checks a configuration, and fills in the task's defaults so that the stored one is complete."""
    with explained():
        config = Config.model_validate(data)
        task = {"_target_": config.task.target} | build_model(config.task).model_dump(mode="json")
        return config.model_copy(update={"task": Part(**task)})


def code_named(data: Any) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in flattened(data).items() if key in names.KEYS]


def parse_stored(path: Path, data: Any) -> Config:
    """The same for a configuration that was read from a file."""
    with explained(path):
        names.vet(code_named(data))
        return parse(data)


def model_class(target: str) -> type[Model]:
    found = names.imported(target, "task._target_")
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise InputError(f"task._target_: {target} is not a subclass of evorep.Model")
    if inspect.isabstract(found):
        raise InputError(f"task._target_: {target} lacks {', '.join(sorted(found.__abstractmethods__))}")
    return found


def build_model(task: Part) -> Model:
    with explained(key="task"):
        return model_class(task.target).model_validate(task.model_extra)


def differences(old: Config, new: Config) -> list[str]:
    before, after = flattened(old.as_data()), flattened(new.as_data())
    return [
        f"{key} ({before.get(key)} there, {after.get(key)} here)"
        for key in before | after
        if key.split(".")[0] not in OPERATIONAL and before.get(key) != after.get(key)
    ]


def digest(context: Context) -> str:
    return hashlib.sha256(b"".join(np.asarray(context[name]).tobytes() for name in sorted(context))).hexdigest()


@dataclass(frozen=True)
class Job:
    """A configuration with its model and loops built. Replicates share one."""

    config: Config

    @cached_property
    def model(self) -> Model:
        return build_model(self.config.task)

    @cached_property
    def loops(self) -> list[Loop]:
        loops = [Loop(stage) for stage in self.model.stages(self.config.search, self.config.generations)]
        for loop in loops:
            loop.check()
        return loops

    def prepare(self, seed: int) -> Context:
        """Reads the run's input files."""
        if self.ancestor is None:
            return self.model.prepare(seed, None if self.config.init is None else genome_path(self.config.init))
        with tempfile.TemporaryDirectory() as folder:  # a task reads its ancestor from a file
            write_genome(path := Path(folder, f"generation-{self.ancestor[0]}.json"), self.ancestor[1])
            return self.model.prepare(seed, path)

    @cached_property
    def ancestor(self) -> tuple[int, Document] | None:
        """The generation and champion that `init_generation` picks from the history of `init`."""
        if self.config.init_generation is None:
            return None
        if self.config.init is None:
            raise InputError("init_generation: picks a champion from a run's history; add init=RUN")
        return history.nearest(Path(self.config.init).expanduser(), self.config.init_generation)

    @property
    def bytes_needed(self) -> int:
        return max(self.model.bytes_to_examine(True), *(loop.stage.bytes_needed for loop in self.loops))

    def task_to_keep(self, champion: Document) -> Document:
        """For a genome file, which says nothing twice, and names the task's class only if that is not evorep's own."""
        target, model = self.config.task.target, self.model
        left_out = {*model.settings_of(champion), *model.examination_only, *["_target_"] * (target in names.OWN)}
        return {key: value for key, value in model.described(target).items() if key not in left_out}
