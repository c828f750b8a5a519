"""What the generation loop needs to know of a problem, and the `search` settings that shape it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from pydantic import Field, StrictBool

from evorep.core.names import Part
from evorep.core.settings import Count, InputError, Number, Settings
from evorep.evolution.ascent import Training
from evorep.evolution.racing import Rung
from evorep.evolution.selection import Search
from evorep.evolution.variation import Mutate

Context = dict[str, Any]
"""A task's own state, as named arrays: a partner's table, an ancestor, a curriculum. Checkpoints hold it."""


class Review(NamedTuple):
    """A periodic test of the best genome, which drives the best-so-far archive, restarts and stopping.

    Attributes:
        validate: `validate(key, genome, context) -> score`, using `episodes` episodes.
        goal: the stage ends at the first review that reaches this score.
        patience: an attempt starts again from new founders after this many generations without a `gain` in score.
            Near the goal, a quarter of the way to it is gain enough.
    """

    every: int
    validate: Callable[[Array, Any, Context], Array]
    episodes: int = 0
    goal: float = float("inf")
    patience: int | None = None
    gain: float = 0.0


@dataclass(frozen=True)
class Stage:
    """One evolution. JAX traces `found`, `sample`, `score`, `adapt` and `follow` into the loop.

    `measure` and a review's `validate` are called between generations. They should be JAX functions too, and apply
    `jit` themselves, which lets them share what they compile.

    Attributes:
        episodes: how many `sample` gives.
        found: `found(key, context) -> genome`, one member of a first population.
        sample: `sample(key, context, age) -> episodes`, a pytree with a leading episode axis, or None.
            `age` counts the generations since the last restart.
        score: `score(genomes, episodes, context) -> fitness`, a mean over the episodes.
        measure: `measure(key, elites, context) -> {name: number}`, a row of metrics. It cannot affect the search.
        adapt: `adapt(context, fitness, age) -> context` after each generation, for curricula.
        follow: `follow(context, elites) -> context` after each generation, as for opponents that coevolve.
        begin: `begin(context, champion) -> context`, in plain Python, with the previous stage's champion or None.
        follows_gradients: whether the search is told the gradient of each genome's fitness, in place of the fitness.
        bytes_needed: a generous estimate of the memory for one run, so that one that cannot fit is refused.
        uses_all_cores: whether `score` runs on kernels. Otherwise a single run's population is shared among the cores.
    """

    name: str
    generations: int
    population: int
    episodes: int
    search: Search
    found: Callable[[Array, Context], Any]
    sample: Callable[[Array, Context, Array], Any]
    score: Callable[[Any, Any, Context], Array]
    measure: Callable[[Array, Any, Context], dict[str, Array]]
    race: Sequence[Rung] = ()
    review: Review | None = None
    adapt: Callable[[Context, Array, Array], Context] = lambda context, fitness, age: context
    begin: Callable[[Context, Any], Context] = lambda context, champion: context
    bytes_needed: int = 0
    uses_all_cores: bool = False
    follows_gradients: bool = False
    follow: Callable[[Context, Any], Context] | None = None


class Recipe(Settings):
    """The `search` section of a configuration.

    Attributes:
        version: goes up whenever the same settings would give another search. Reports never pool versions.
        selection: a factory `(mutate, **settings) -> Search`.
        mutation: a factory `(network, **settings) -> mutate`; None for the task's own choice.
        fitness: weights of the task's scores, by name; empty for the task's own choice.
        race: rungs on which ever fewer genomes meet ever more episodes.
        patience: generations without progress before a restart, in tasks that review their champions.
        curriculum: whether to begin with easier episodes, in tasks that have such.
        repeats: how many times the task's own number of episodes each generation draws, for a race to spend.
        blank_founders: whether the first population has no connections, in place of random ones.
        cost_halving: after this many generations a connection costs half as much, after twice as many a third, and
            so on, in tasks that allow it; None keeps the cost.
        training: a network to train by gradient, in place of an evolution.
    """

    name: str
    version: Count = 1
    population: Annotated[int, Field(ge=2, le=10**8, strict=True)] = 160
    selection: Part = Part(_target_="evorep.evolution.groups")
    mutation: Part | None = None
    fitness: dict[str, Number] = Field(default_factory=dict)
    race: tuple[Rung, ...] = ()
    patience: Count | None = None
    curriculum: StrictBool = False
    repeats: Annotated[int, Field(ge=1, le=1000, strict=True)] = 1
    blank_founders: StrictBool = False
    cost_halving: Count | None = None
    training: Training | None = None

    def mutate(self, network: Any, default_mutation: Callable[[Any], Mutate]) -> Mutate:
        return self.mutation.build("search.mutation", network) if self.mutation else default_mutation(network)

    def search(self, network: Any, default_mutation: Callable[[Any], Mutate]) -> Search:
        return self.selection.build("search.selection", self.mutate(network, default_mutation))

    def weigh(self, offered: Sequence[str]) -> Callable[[Any], Array]:
        """The function from a task's scores to fitness. The first of the `offered` names is the default."""
        for name in self.fitness:
            if name not in offered:
                raise InputError(f"search.fitness.{name}: unknown key; this task offers {', '.join(offered)}")
        weights = {name: weight for name, weight in self.fitness.items() if weight} or {offered[0]: 1.0}
        return lambda scores: jnp.asarray(sum(weight * getattr(scores, name) for name, weight in weights.items()))
