"""`task.partner=tandem`: each genome predicts its own base behaviour, which evolves along with the prediction."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evorep.core.batching import choose, repeat, take
from evorep.core.settings import InputError
from evorep.evolution import Context, Recipe, Stage
from evorep.kernels.dice import Dice
from evorep.plastic.genome import NONE, Genome, Numbering
from evorep.plastic.mutation import small_edits
from evorep.social import scoring
from evorep.social.network import FIRST_MENTAL, ROLE_ACTOR, Network
from evorep.social.task import conditions
from evorep.social.task.rules import Task

MOST_ACTOR_MUTATIONS = 4
Starts = tuple[Array, Array]
"""Each episode's key and first mental state. Its actions depend on who plays it."""


class _AsActor(Network):
    """Edits keep to the inputs of one role. In this view those are A0's."""

    @property
    def numbering(self) -> Numbering:
        own = {"always_on": ROLE_ACTOR, "first_cue": FIRST_MENTAL, "first_feedback": self.first_environment}
        return super().numbering._replace(**own)


def _starts(key: Array, episodes: int, network: Network) -> Starts:
    return jax.random.split(key, episodes), jnp.arange(episodes, dtype=jnp.int32) % network.mental_states


def _on_itself(genomes: Genome, starts: Starts, network: Network, task: Task) -> tuple[scoring.Scores, Array, Array]:
    """The scores, tables and penalties."""

    def one(genome: Genome, table: Array) -> scoring.Scores:
        return take(scoring.score(repeat(genome, 1), task.record(starts[0], table, starts[1]), network), 0)

    tables = scoring.behaviour(genomes, network)
    return jax.vmap(one)(genomes, tables), tables, jax.vmap(conditions.penalty, (0, None))(tables, network.actions)


@partial(jax.jit, static_argnames=("episodes", "network", "task"))
def best(key: Array, candidates: Genome, episodes: int, network: Network, task: Task) -> tuple[Array, Array]:
    """Which of the candidates is the champion, and its table."""
    scores, tables, penalties = _on_itself(candidates, _starts(key, episodes, network), network, task)
    chosen = (scores.performance - 2 * penalties).argmax()
    return chosen, tables[chosen]


def in_tandem(
    stage: Stage, recipe: Recipe, network: Network, task: Task, weigh: Callable[[Any], Array], lowest: float
) -> Stage:
    """The prediction stage, with the A0 conditions in its fitness. `weigh` gives `lowest` or more."""
    if type(task).sample is not Task.sample:
        raise InputError("task.partner=tandem plays its episodes by reset and step, so it would ignore your sample")
    if recipe.cost_halving:
        raise InputError("search.cost_halving: task.partner=tandem keeps the cost of a connection fixed")
    as_actor, as_predictor = (recipe.mutate(role, small_edits) for role in (_AsActor(**dict(network)), network))

    def mutate(key: Array, genome: Genome) -> Genome:
        """A table's last faults take several edits at once, so A0 may get its mutation again."""
        keys = jax.random.split(key, 1 + MOST_ACTOR_MUTATIONS)
        turns, child = Dice(keys[0]).below(2 * MOST_ACTOR_MUTATIONS), genome
        for turn, own in enumerate(keys[1:]):
            child = choose(turn <= turns, as_actor(own, child), child)
        return choose(turns < MOST_ACTOR_MUTATIONS, child, as_predictor(keys[1], genome))

    def score(genomes: Genome, starts: Starts, context: Context) -> Array:
        """Predicting counts once the table is valid. Before that it would hold a faulty table in place."""
        scores, tables, penalties = _on_itself(genomes, starts, network, task)
        of_tables = jax.vmap(conditions.fitness, (0, None))(tables, network.actions)
        return of_tables + jnp.where(penalties == 0, weigh(scores), lowest)

    def follow(context: Context, elites: Genome) -> Context:
        old, new = context["partner"], scoring.behaviour(take(elites, slice(1)), network)[0]
        changes = ((old != new) & (old != NONE)).sum(dtype=jnp.int32)
        return context | {"partner": new, "table_changes": context["table_changes"] + changes}

    @jax.jit
    def measure(key: Array, elites: Genome, context: Context) -> dict[str, Array]:
        context = follow(context, leader := take(elites, slice(1)))
        own = {"penalty": conditions.penalty(context["partner"], network.actions)}
        return stage.measure(key, leader, context) | own | {"table_changes": context["table_changes"]}

    unknown = np.full((network.mental_states, network.environments), NONE, np.int32)
    return replace(
        stage,
        search=recipe.selection.build("search.selection", mutate),
        sample=lambda key, context, age: _starts(key, stage.episodes, network),
        score=score,
        measure=measure,
        follow=follow,
        begin=lambda context, champion: context | {"partner": unknown, "table_changes": np.int32(0)},
    )
