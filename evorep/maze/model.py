"""The maze model as the commands see it: `task=maze`."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import jax
import numpy as np
from jax import Array
from pydantic import Field, StrictBool, model_validator

from evorep.core.batching import count, repeat, take
from evorep.core.files import Document
from evorep.core.settings import Count, InputError, Share
from evorep.evolution import Context, Recipe, Review, Stage
from evorep.maze import trials
from evorep.maze.analysis.wording import MEANINGS
from evorep.maze.network import genome_file
from evorep.maze.network.genome import MODULATORY, REFLEXIVE, Genome, Network, empty_genome
from evorep.maze.network.genome_file import Specimen
from evorep.maze.network.mutation import grid_edits, random_genome
from evorep.maze.scoring import score
from evorep.maze.task import curriculum
from evorep.maze.task.drawing import read_maze
from evorep.maze.task.episode import Episodes
from evorep.maze.task.generator import generate
from evorep.maze.task.rules import Task, Width, draw
from evorep.maze.task.world import Floorplan
from evorep.model import Findings, Model
lazy from evorep.maze.analysis import findings

POOLS = {"training": 4096, "validation": 1024}
REVIEW_EVERY, REVIEW_GROWN_EVERY, REVIEW_BATCHES = 25, 5, 4
GROWN, GROWTH_GENERATIONS = 0.99, 2200  # what ends a narrower world: this success, or so many generations at width 7
PROGRESS = 0.05  # the gain in validation success that keeps an attempt from being restarted


def _pool(context: Context, split: str) -> Floorplan:
    return Floorplan(*(context[f"{split}_{name}"] for name in Floorplan._fields))


class Maze(Model, Task, Network):
    """conf/task/maze.yaml explains each key."""

    curves: ClassVar = ("open", "short_blocked", "both_blocked", "coverage")
    objective: ClassVar = "mean_success"
    headline: ClassVar = {
        "open": "success.open",
        "short blocked": "success.short_blocked",
        "both blocked": "success.both_blocked",
        "solved": "solved",
        "map match": "map_match",
        "with another maze": "map_match_control",
        "follows a transplanted map": "transplant.with_the_map.donors",
    }
    leading: ClassVar = {"the share solved": "solved", "mean success": "mean_success", "map match": "map_match"}
    meanings: ClassVar = MEANINGS
    appears_at: ClassVar = 0.95

    evolution_only: ClassVar = (*Network.model_fields, "mazes", "blockages", "stop_at", "growth")
    examination_only: ClassVar = ("test_mazes", "drawing")

    mazes: Annotated[int, Field(ge=4, le=10**6, multiple_of=4, strict=True)] = 64
    blockages: StrictBool = True
    stop_at: Share | None = 0.99
    growth: tuple[Width, ...] = ()
    test_mazes: Annotated[Count, Field(le=100_000, multiple_of=trials.MAZES)] = 2048
    drawing: str | None = None

    @model_validator(mode="after")
    def _grows(self) -> Self:
        if any(width % 2 == 0 or width >= wider for width, wider in pairwise((*self.growth, self.world))):
            raise ValueError("task.growth should be odd widths that rise, and stay below task.world")
        return self

    @property
    def network(self) -> Network:
        return Network(**{name: getattr(self, name) for name in Network.model_fields})

    @property
    def task(self) -> Task:
        """A subclass is its own task, since it may have its own rules."""
        return Task(**{name: getattr(self, name) for name in Task.model_fields}) if type(self) is Maze else self

    def idle(self, recipe: Recipe | None = None, has_init: bool = False) -> dict[str, str]:
        reasons: dict[str, str] = {}
        if self.drawing is not None:
            keys = ("test_mazes", "shortest_route", "longest_route")
            reasons |= {f"task.{key}": "the maze is drawn" for key in keys}
        if has_init:
            reasons["search.blank_founders"] = "the first population descends from one genome"
        if not (self.lag and self.modulation):
            reasons["search.mutation.modulate"] = "it needs both task.lag and task.modulation"
        return reasons

    def score_names(self, recipe: Recipe) -> list[str]:
        return findings.score_names() if type(self).analyze is Maze.analyze else []

    def bytes_to_examine(self, in_full: bool) -> int:
        steps = self.exploration + 2 * self.world**2
        return self.world**2 * (256 * self.test_mazes + in_full * 100 * steps * self.grids)

    def prepare(self, seed: int, init: Path | None) -> Context:
        if self.drawing is not None:
            raise InputError("task.drawing: evolution needs ever new mazes; give a drawing to evaluate or analyze")
        ancestor = {} if init is None else genome_file.load(init, self.network).genome._asdict()
        if ancestor:
            kinds, is_plastic = ancestor["kind"][ancestor["active"]], ancestor["factors"][ancestor["active"]].any()
            for key, uses in (("lag", (kinds >= REFLEXIVE).any()), ("modulation", is_plastic or MODULATORY in kinds)):
                if uses and not getattr(self, key):
                    raise InputError(f"task.{key} is false, but {init} uses {key}; start from another genome")
        return {"seed": np.uint32(seed), **curriculum.first_lesson(), **ancestor}

    def _begin(self, context: Context, champion: Genome | None) -> Context:
        context = context | (champion._asdict() if champion else {})
        for index, (split, size) in enumerate(POOLS.items()):
            pool = generate(jax.random.fold_in(jax.random.key(context["seed"]), index), size, self.task, split)  # type: ignore[arg-type]
            context = context | {f"{split}_{name}": array for name, array in pool._asdict().items()}
        return context

    def _validation(self, key: Array, genome: Genome, context: Context, batches: int) -> Array:
        return trials.trial(genome, trials.batches(key, _pool(context, "validation"), self.task, batches), self.task)

    def _merit(self, measured: Array) -> Array:
        """Without blockages in evolution, detours must not steer restarts, stopping or the choice of a champion."""
        return measured[: 3 if self.blockages else 1].mean()

    def stages(self, recipe: Recipe, generations: int) -> list[Stage]:
        """Each width of `growth` is solved first, at its default sizes, and its champion founds the next."""
        defaults = dict.fromkeys(("exploration_steps", "shortest_route", "longest_route", "sub_steps"))
        stages: list[Stage] = []
        for width in self.growth:
            narrow = self.model_copy(update=defaults | {"world": width, "stop_at": self.stop_at or GROWN})
            stages.append(narrow._stage(f"width-{width}", recipe, GROWTH_GENERATIONS * 7**2 // width**2, not stages))
        return [*stages, self._stage("maze", recipe, generations, not stages)]

    def _stage(self, name: str, recipe: Recipe, generations: int, is_first: bool) -> Stage:
        has_lessons = recipe.curriculum and is_first
        task, network, drawn = self.task, self.network, self.mazes * recipe.repeats
        weigh = recipe.weigh(
            ("success", "progress", "coverage", "connections", "live_connections", "plastic_connections")
        )

        mutate, has_own_sample = recipe.mutate(network, grid_edits), type(self).sample is not Task.sample
        if has_own_sample and (recipe.curriculum or not self.blockages):
            raise InputError("a task with its own sample needs search.curriculum=false and task.blockages=true")

        def found(key: Array, context: Context) -> Genome:
            if "weight" in context:
                return Genome(*(context[name] for name in Genome._fields))
            return empty_genome(network) if recipe.blank_founders else random_genome(key, network, mutate)

        def sample(key: Array, context: Context, age: Array) -> Episodes:
            if has_own_sample:
                return task.sample(key, _pool(context, "training"), drawn)
            draw_key, lesson_key, noise_key = jax.random.split(key, 3)
            mazes, conditions = draw(draw_key, _pool(context, "training"), drawn)
            if has_lessons:
                mazes, conditions = curriculum.eased(lesson_key, mazes, conditions, context, age)
            episodes = task.begin(noise_key, mazes, conditions * self.blockages)
            return curriculum.shortened(episodes, task, context, age) if has_lessons else episodes

        def adapt(context: Context, fitness: Array, age: Array) -> Context:
            highest = sum(recipe.fitness.get(name, 0) for name in ("success", "progress", "coverage")) or 1
            return curriculum.advanced(context, fitness.max() / highest, age) if has_lessons else context

        def measure(key: Array, elites: Genome, context: Context) -> dict[str, Array]:
            row = dict(zip(trials.MEASURES, self._validation(key, take(elites, 0), context, 1), strict=True))
            return row | ({"lesson": context["lesson"]} if has_lessons else {})

        review = Review(
            every=REVIEW_EVERY if is_first else REVIEW_GROWN_EVERY,
            validate=lambda key, genome, context: self._merit(self._validation(key, genome, context, REVIEW_BATCHES)),
            episodes=3 * trials.MAZES * REVIEW_BATCHES,
            goal=float("inf") if self.stop_at is None else self.stop_at,
            patience=recipe.patience,
            gain=PROGRESS,
        )
        return Stage(
            name=name,
            generations=generations,
            population=recipe.population,
            episodes=drawn,
            search=recipe.search(network, grid_edits),
            found=found,
            sample=sample,
            adapt=adapt,
            score=lambda genomes, episodes, context: weigh(score(genomes, episodes, task)),
            measure=measure,
            race=recipe.race,
            review=review,
            begin=self._begin,
            uses_all_cores=True,
            bytes_needed=recipe.population * (320 * network.slots + 64 * drawn) + 128 * drawn * self.world**2,
        )

    def champion(self, key: Array, candidates: Genome, context: Context) -> Document:
        genomes = [take(jax.device_get(candidates), index) for index in range(count(candidates))]
        if len(genomes) > 1:
            genomes = [
                max(genomes, key=lambda x: float(self._merit(self._validation(key, x, context, REVIEW_BATCHES))))
            ]
        return genome_file.to_document(Specimen(genomes[0], self.world))

    @classmethod
    def settings_of(cls, document: Document) -> dict[str, Any]:
        return {"world": genome_file.from_document(document).world, **document.get("limits", {})}

    def _subject(self, key: Array, document: Document) -> findings.Subject:
        specimen = genome_file.from_document(document, self.network)
        if self.drawing is None:
            mazes = generate(jax.random.fold_in(key, 2**30), self.test_mazes, self.task, "test")
            return findings.Subject(specimen._replace(world=self.world), self.task, mazes, False)
        world = max(self.world, len(read_maze(self.drawing).open))
        copies = jax.device_get(repeat(read_maze(self.drawing, world), trials.MAZES))
        return findings.Subject(
            specimen._replace(world=world), self.task.model_copy(update={"world": world}), copies, True
        )

    def evaluate(self, key: Array, document: Document) -> Findings:
        return findings.evaluate(key, self._subject(key, document))

    def analyze(self, key: Array, document: Document) -> Findings:
        return findings.analyze(key, self._subject(key, document))

    def traits(self, key: Array, document: Document) -> dict[str, float]:
        return findings.traits(key, self._subject(key, document))
