"""Both measures of representation, on the weights that a network has at the end of an episode."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evorep.closed_loop import minds
from evorep.closed_loop.playing import idle_senses, play, sample
from evorep.closed_loop.task import Task, World
from evorep.core.batching import from_lanes, in_blocks, in_lanes
from evorep.kernels import Schedule
from evorep.measures.correspondence import correspondence_sets, means_by_situation
from evorep.measures.interchange import interchange
from evorep.measures.transplants import functional_importance, with_controls
from evorep.measures.variables import combinations
from evorep.plastic.genome import Genome, checked
from evorep.plastic.planning import PLASTIC

EPISODES = 4096  # to fit on, and as many to test on
FEWEST_VISITS = 16  # below which a situation's mean is too noisy to rule a connection out of a set


@partial(jax.jit, static_argnames=("task", "schedule"))
def representation(
    key: Array, genome: Genome, task: Task, world: World | None = None, schedule: Schedule = "auto"
) -> dict[str, Any]:
    """Each array has a leading axis over the task's variables, but for `mean_weights`, `visits` and `strays`.

    A situation is a combination of the variables' values. `strays` counts the episodes that ended in none.
    """
    network, sizes, world = task.network, [*task.variables.values()], world or {}
    genome, values = checked(network, genome, 0), combinations(sizes)
    episode_key, control_key, patch_key = jax.random.split(key, 3)
    plan, questions = minds.plan_of(network, genome), jnp.asarray(task.questions(), jnp.float32)
    mind, is_plastic = minds.of_network(task, genome, plan.words, schedule), plan.fate == PLASTIC

    def ask(question: Array, rows: Array) -> Array:
        return mind.think(rows, idle_senses(task, jnp.repeat(question[:, None], rows.shape[1], 1)))[1]

    def answer(weights: Array) -> Array:
        blocks = jax.vmap(minds.as_rows)(in_lanes(weights))
        answers = jax.lax.map(lambda question: jax.vmap(partial(ask, question))(blocks), questions)
        return from_lanes(answers.swapaxes(0, 1), len(weights))

    def right_actions(situation: Any) -> Array:
        variables = dict(zip(task.variables, situation, strict=True))
        return jax.vmap(lambda question: jnp.int32(task.right_action(variables, question, **world)))(questions)

    blocks = in_blocks(sample(episode_key, task, 2 * EPISODES, world))
    revealed, rows = from_lanes(jax.vmap(lambda block: play(task, mind, block)[2:])(blocks), 2 * EPISODES)
    weights = jnp.where(is_plastic[None], rows[:, 1:], genome.weight[None])
    ends = [revealed[name] for name in task.variables]
    situations = jnp.ravel_multi_index(ends, sizes, mode="clip").astype(jnp.int32)
    fitting, testing = (situations[:EPISODES], weights[:EPISODES]), (situations[EPISODES:], weights[EPISODES:])
    truth, visits = jax.vmap(right_actions)(values.T), jnp.bincount(fitting[0], length=values.shape[1])
    means = means_by_situation(*fitting, len(visits))
    sets = correspondence_sets(means, values, visits >= np.clip(EPISODES // len(visits), 1, FEWEST_VISITS))
    importance = functional_importance(answer, truth, values, *testing, with_controls(control_key, sets, is_plastic))
    return {
        **dict(zip(("functional_importance", "random_sets", "no_transplant"), importance, strict=True)),
        **interchange(patch_key, answer, truth, values, fitting, testing)._asdict(),
        "sets": sets,
        "mean_weights": jnp.where(is_plastic[None] & (visits > 0)[:, None], means, jnp.nan),
        "visits": visits,
        "strays": sum(((end < 0) | (end >= size)).sum() for end, size in zip(ends, sizes, strict=True)),
    }
