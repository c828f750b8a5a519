"""A genetic algorithm in groups, with `init`, `ask` and `tell`. Both papers' searches are settings of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from evorep.core.batching import count, take
from evorep.core.settings import Count, InputError, checked_call
from evorep.evolution.variation import Mutate, breed
from evorep.kernels.dice import Dice


class Search(NamedTuple):
    """Pure functions over a state. Fitness is maximised.

    Attributes:
        init: `init(key, founders) -> state`.
        ask: `ask(key, state) -> genomes`, as many as there were founders.
        tell: `tell(key, state, genomes, fitness) -> state`.
        elites: `elites(state) -> genomes`, the few that the search rates highest, best first.
    """

    init: Callable[[Array, Any], Any]
    ask: Callable[[Array, Any], Any]
    tell: Callable[[Array, Any, Any, Array], Any]
    elites: Callable[[Any], Any]


class GroupsState(NamedTuple):
    genomes: Any
    fitness: Array
    ranking: Array  # indices into the genomes: a row for each group, best first
    generation: Array


def _dealt(key: Array, members: Array) -> Array:
    return jnp.argsort(Dice(key).bits(members.shape)).astype(jnp.int32)


def _unmoved(key: Array, members: Array) -> Array:
    return members


@dataclass(frozen=True)
class _Groups:
    mutate: Mutate
    group_size: int | None
    elites: int
    parents: int | None
    pressure: float
    scramble_every: int | None

    def is_elite(self, ranking: Array) -> Array:
        return jnp.arange(ranking.size) % ranking.shape[1] >= ranking.shape[1] - self.elites

    def init(self, key: Array, founders: Any) -> GroupsState:
        size = count(founders)
        per_group = self.group_size or size
        if size % per_group:
            raise InputError(f"search.population ({size}) should be a multiple of the group_size ({per_group})")
        if self.elites >= per_group or (self.parents or 0) > per_group:
            raise InputError(f"search.selection: groups of {per_group} are too small for these elites and parents")
        ranking = jnp.arange(size, dtype=jnp.int32).reshape(-1, per_group)
        return GroupsState(founders, jnp.zeros(size, jnp.float32), ranking, jnp.int32(0))

    def ask(self, key: Array, state: GroupsState) -> Any:
        group_count, per_group = state.ranking.shape
        keys = jax.random.split(key, state.ranking.size + 1)
        draws = Dice(keys[-1]).uniform((group_count, per_group - self.elites))
        ranks = ((self.parents or per_group) * draws**self.pressure).astype(jnp.int32)
        bred = jnp.take_along_axis(state.ranking, ranks, 1, mode="clip")
        chosen = jnp.concatenate([bred, state.ranking[:, : self.elites]], 1).reshape(-1)
        return breed(self.mutate, keys[:-1], state.genomes, chosen, self.is_elite(state.ranking))

    def tell(self, key: Array, state: GroupsState, genomes: Any, fitness: Array) -> GroupsState:
        if fitness.shape != state.fitness.shape:
            raise InputError(f"fitness has shape {fitness.shape}; the population needs {state.fitness.shape}")
        fitness = jnp.where(jnp.isnan(fitness), -jnp.inf, fitness).astype(jnp.float32)
        generation = state.generation + 1
        members = jnp.arange(len(fitness), dtype=jnp.int32)
        if self.scramble_every:
            members = jax.lax.cond(generation % self.scramble_every == 0, _dealt, _unmoved, key, members)
        members = members.reshape(state.ranking.shape)
        ranking = jax.lax.sort((-fitness[members], self.is_elite(members)[members], members), num_keys=2)[2]
        return GroupsState(genomes, fitness, ranking, generation)

    def best(self, state: GroupsState) -> Any:
        chosen = state.ranking[:, : self.elites].reshape(-1)
        return take(state.genomes, chosen[jnp.argsort(-state.fitness[chosen])])


@checked_call
def groups(
    mutate: Mutate,
    group_size: Count | None = 16,
    elites: Count = 1,
    parents: Count | None = None,
    pressure: Annotated[float, Field(gt=0, le=1000, strict=True)] = 4.0,
    scramble_every: Count | None = 10,
) -> Search:
    """Rank selection within groups, without crossover. The defaults are the social paper's.

    >>> search = evorep.evolution.groups(lambda key, x: x + jax.random.normal(key), group_size=None)
    >>> state = search.init(jax.random.key(0), jax.numpy.zeros(16))
    >>> for key in jax.random.split(jax.random.key(1), 30):
    ...     genomes = search.ask(key, state)
    ...     state = search.tell(key, state, genomes, -abs(genomes - 5))
    >>> print(search.elites(state).round())
    [5.]

    Args:
        mutate: `mutate(key, genome) -> genome`.
        group_size: how many compete with each other; None for the whole population.
        elites: how many of each group survive unmutated. An offspring wins a tie with one, so neutral changes drift.
        parents: how many of each group's best may breed; None for all.
        pressure: a parent's rank is `floor(parents * U ** pressure)`, with U uniform.
        scramble_every: generations between dealing everyone into new groups; None for never.
    """

    search = _Groups(mutate, group_size, elites, parents, pressure, scramble_every)
    return Search(search.init, search.ask, search.tell, search.best)
