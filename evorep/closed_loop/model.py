"""A closed loop as the commands see it."""

import math
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field, model_validator

from evorep.closed_loop import contract, scoring
from evorep.closed_loop.genome_file import File, to_document
from evorep.closed_loop.playing import Episodes, sample
from evorep.closed_loop.task import Task, World
from evorep.core import names
from evorep.core.batching import LANES, count, repeat, take
from evorep.core.contract import check_same_types, traced
from evorep.core.files import Document, read_genome, with_task, write_genome
from evorep.core.settings import InputError, explained
from evorep.evolution import Context, Recipe, Review, Stage
from evorep.kernels import remembered
from evorep.model import Findings, Model
from evorep.plastic.equations import rule_of
from evorep.plastic.genome import Genome, check_transmitters, empty_genome, fitted
from evorep.plastic.mutation import random_genome, small_edits
lazy from evorep.closed_loop import findings

SCORES = ("reward", "connections", "live_connections", "plastic_connections")
TARGET_SCORES = ("margin", "shortfall")
EPISODES_TO_LOG, HELD_OUT_EPISODES = 256, 1024
REVIEWS_IN_A_PATIENCE = 4
MEANINGS = {
    "Reward": "The mean total of an episode. The controls are the same network with its learning turned off, random "
    "actions, and the task's own baselines.",
    "Representationality": "How often copying the weights that tell a hidden variable into another network makes it "
    "answer as if that variable had changed. Its controls copy as many random weights, or nothing. Both are near 0 "
    "unless the network ignores the variable.",
    "Interchange": "The same for a step along one direction of the weights, so it also sees a variable that is spread "
    "over many. An untouched network gives 0, and the control is a step in a random direction.",
}
WORLD = "world."  # before the names of its arrays in a context, beside an ancestor's genes


def _world(context: Context) -> World:
    return {name.removeprefix(WORLD): array for name, array in context.items() if name.startswith(WORLD)}


def _as_context(world: World) -> Context:
    return {WORLD + name: array for name, array in world.items()}


def _by_name(scores: scoring.Scores) -> dict[str, Array]:
    return {name: getattr(scores, name) for name in (*SCORES, *TARGET_SCORES)} | scores.shares


class ClosedLoop(Model, Task):
    """The plastic network on a task of your own: see `evorep.closed_loop.Task` for what a subclass gives.

    Attributes:
        episodes: how many a generation draws, times `search.repeats`.
        share_meanings: for a report, what each of the `shares` means and what its control gives.
    """

    objective: ClassVar = "reward"
    evolution_only: ClassVar = ("hidden", "connections", "transmitters", "episodes")
    name_in_files: ClassVar = "closed_loop"
    share_meanings: ClassVar[dict[str, str]] = {}

    episodes: Annotated[int, Field(ge=1, le=10**6, strict=True)] = LANES

    @model_validator(mode="after")
    def _has_sizes(self) -> Self:
        contract.check_sizes(self)
        return self

    @property
    def curves(self) -> tuple[str, ...]:  # type: ignore[override]
        return (str(self.objective),)

    @property
    def headline(self) -> dict[str, str]:  # type: ignore[override]
        measures = ("representationality", "interchange") * bool(self.variables)
        return {name.replace("_", " "): name for name in dict.fromkeys((*self.curves, *self.shares, *measures))}

    @property
    def leading(self) -> dict[str, str]:  # type: ignore[override]
        names = (*self.curves[:2], *("interchange", "representationality") * bool(self.variables))
        return {name.replace("_", " "): name for name in names}

    @property
    def meanings(self) -> dict[str, str]:  # type: ignore[override]
        return self.share_meanings | {name: MEANINGS[name] for name in [*MEANINGS][: 3 if self.variables else 1]}

    def idle(self, recipe: Recipe | None = None, has_init: bool = False) -> dict[str, str]:
        if recipe is None:
            read = contract.settings_of_world(self)
            return {f"task.{name}": "the genome file brings the world that it shaped" for name in read}
        reasons = {"search.blank_founders": "the first population descends from one genome"} if has_init else {}
        return reasons | ({} if self.transmitters else {"search.mutation.gated": "task.transmitters is false"})

    def _bytes_to_play(self, genomes: int, episodes: int) -> int:
        network, lanes = self.network, -(-episodes // LANES) * LANES
        each = 16 * (network.connections + network.neurons + self.steps)
        return genomes * (256 * (network.connections + network.neurons) + lanes * each) + 32 * lanes * self.steps

    def bytes_to_examine(self, in_full: bool) -> int:
        sizes = [*self.variables.values()] if in_full else []
        measuring = 8 * len(sizes) * max(sizes, default=0) * (math.prod(sizes) * self.connections + 4096)
        return self._bytes_to_play(8 if sizes else 2, findings.EPISODES) + measuring + 16 * self.connections**2

    def prepare(self, seed: int, init: Path | None) -> Context:
        with explained(key="task"):
            rule_of(self.network)
        world = contract.world_of(self, seed)
        contract.check(self, world)
        elites = jax.tree.map(lambda genes: genes[None], empty_genome(self.network))
        later = traced(f"{type(self).__name__}.next_world", self.next_world, world, elites)
        check_same_types("the world", ("world", world), ("next_world", later))
        if init is None:
            return _as_context(world)
        ancestor = read_genome(init, lambda document: self._genome_in(File.model_validate(document)))
        check_transmitters(ancestor, self.network, init)
        return _as_context(world) | ancestor._asdict()

    def stages(self, recipe: Recipe, generations: int) -> list[Stage]:
        if recipe.name == "fast" and recipe.mutation is None:
            raise InputError("search=fast has no settings here; put `defaults: [closed_loop]` into your task's file")
        network, episodes = self.network, self.episodes * recipe.repeats
        weigh = recipe.weigh((*SCORES, *TARGET_SCORES * self.has_targets, *self.shares))

        def found(key: Array, context: Context) -> Genome:
            if "weight" in context:
                return Genome._make(context[name] for name in Genome._fields)
            return empty_genome(network) if recipe.blank_founders else random_genome(key, network)

        def score(genomes: Genome, episodes: Episodes, context: Context) -> Array:
            return weigh(SimpleNamespace(_by_name(scoring.score(genomes, episodes, self))))

        def validate(key: Array, genome: Genome, context: Context) -> Array:
            return self._held_out(key, repeat(genome, 1), _world(context))[0]

        every = -(-(recipe.patience or 0) // REVIEWS_IN_A_PATIENCE)
        review = Review(every, validate, HELD_OUT_EPISODES, patience=recipe.patience) if every else None
        stage = Stage(
            name="closed loop",
            generations=generations,
            population=recipe.population,
            episodes=episodes,
            search=recipe.search(network, small_edits),
            found=found,
            sample=lambda key, context, age: sample(key, self, episodes, _world(context)),
            score=score,
            measure=lambda key, elites, context: self._measure(key, elites, _world(context)),
            race=recipe.race,
            review=review,
            follow=lambda context, elites: context | _as_context(self.next_world(_world(context), elites)),
            uses_all_cores=True,
            bytes_needed=self._bytes_to_play(recipe.population, episodes),
        )
        return [stage]

    @remembered("self")
    def _measure(self, key: Array, elites: Genome, world: World) -> dict[str, Array]:
        scores = _by_name(scoring.evaluate(key, elites, self, world, EPISODES_TO_LOG))
        return {name: scores[name].mean() for name in ("reward", *self.shares, "connections", "live_connections")}

    @remembered("self")
    def _held_out(self, key: Array, candidates: Genome, world: World) -> Array:
        scores = _by_name(scoring.evaluate(key, candidates, self, world, HELD_OUT_EPISODES))
        return jnp.nan_to_num(scores.get(str(self.objective), scores["reward"]), nan=-jnp.inf)

    def champion(self, key: Array, candidates: Any, context: Context) -> Document:
        best = 0 if count(candidates) == 1 else int(self._held_out(key, candidates, _world(context)).argmax())
        return self._document(take(jax.device_get(candidates), best), _world(context))

    def _document(self, genome: Genome, world: World) -> Document:
        return to_document(self.name_in_files, self.network, genome, world)

    @classmethod
    def settings_of(cls, document: Document) -> dict[str, Any]:
        file = File.model_validate(document)
        file.genome(file.network)
        return file.network.model_dump(include={"hidden", "connections", "rule"})

    def _genome_in(self, file: File) -> Genome:
        for name in ("observations", "feedback", "actions", "rule"):
            if (own := getattr(self.network, name)) != (needed := getattr(file.network, name)):
                raise InputError(f"this task's {name} is {own}, but the genome needs {needed}")
        return fitted(file.genome(file.network), file.network, self.network)

    def _world_in(self, file: File) -> World:
        return file.world_like(contract.world_of(self, 0))

    def _opened(self, document: Document) -> tuple[Genome, World]:
        file = File.model_validate(document)
        return self._genome_in(file), self._world_in(file)

    def load(self, path: str | Path) -> tuple[Genome, World]:
        """The genome and the world in a genome file or a run's folder."""
        names.given.add(self.rule)
        return read_genome(path, self._opened)

    def save(self, path: str | Path, genome: Genome, world: World | None = None) -> None:
        """Writes a genome file with this task's settings, which reads back bit for bit."""
        names.given.add(self.rule)
        task = self.described(f"{type(self).__module__}.{type(self).__qualname__}")
        if type(self).__module__.startswith("evorep."):
            del task["_target_"]
        write_genome(path, with_task(self._document(genome, world or {}), task), self._opened)

    def _subject(self, key: Array, document: Document) -> tuple[Genome, Task, World]:
        genome, world = self._opened(document)
        contract.check(self, world)
        return genome, self, world

    def evaluate(self, key: Array, document: Document) -> Findings:
        return findings.evaluate(key, *self._subject(key, document))

    def analyze(self, key: Array, document: Document) -> Findings:
        return findings.analyze(key, *self._subject(key, document))

    def traits(self, key: Array, document: Document) -> dict[str, float]:
        return findings.traits(key, *self._subject(key, document))
