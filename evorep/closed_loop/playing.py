"""Plays a block of 16 episodes. Only the mind is a kernel; the task's `step` is ordinary JAX around it.

Under `vmap` over genomes, whatever in the task does not depend on the actions is computed once for all of them.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evorep.closed_loop.minds import Mind
from evorep.closed_loop.task import Outcome, Task, World
from evorep.core import loops
from evorep.core.batching import LANES
from evorep.plastic.equations import judge
from evorep.plastic.stepping import Senses


class Episodes(NamedTuple):
    """How each begins, and the key of its steps. All who play an episode get the same keys."""

    state: Any
    observation: Array
    key: Array


class Played(NamedTuple):
    """With lanes last.

    Attributes:
        totals: the sums of the reward and the margin and shortfall; and of each share, its values and its steps.
        variables: the hidden ones in the last step that was learned from.
        memory: the mind's, once it has learned from that step.
    """

    totals: dict[str, Any]
    rewards: Array
    variables: dict[str, Array]
    memory: Any


@partial(jax.jit, static_argnames=("task", "episodes"))
def sample(key: Array, task: Task, episodes: int, world: World | None = None) -> Episodes:
    """Fresh episodes, with a leading axis."""
    reset_keys, step_keys = jax.random.split(key, (2, episodes))
    state, observation = jax.vmap(lambda key: task.reset(key, **(world or {})))(reset_keys)
    return Episodes(state, jnp.asarray(observation, jnp.float32), step_keys)


def idle_senses(task: Task, observation: Array) -> Senses:
    """With nothing to learn from. Lanes come last, if there are any."""
    lanes = observation.shape[1:]
    feedback = jnp.zeros((task.network.feedback, *lanes), jnp.float32)
    return Senses(observation, jnp.zeros_like(observation), feedback, jnp.zeros(lanes, bool))


def _feedback(task: Task, action: Array, reward: Array) -> Array:
    if task.continuous:
        return jnp.concatenate([action, reward[None]])
    taken = jax.nn.one_hot(action, task.actions, dtype=jnp.float32, axis=0)
    return jnp.concatenate([taken, taken * reward[None]])


def _gains(task: Task, outcome: Outcome, outputs: Array | None, is_on: Array) -> dict[str, Any]:
    def counted(value: Array, counts: Array) -> Array:
        return jnp.where(counts, jnp.asarray(value, jnp.float32), 0)

    gains: dict[str, Any] = {"reward": counted(outcome.reward, is_on)}
    if outputs is not None and outcome.target is not None:
        has_target = is_on & (outcome.target >= 0)
        _, _, margin, shortfall = judge(outputs, len(outputs), outcome.target, has_target)
        gains |= {"margin": counted(margin, has_target), "shortfall": counted(shortfall, has_target)}
    for name, (value, counts) in (outcome.shares or {}).items():
        gains[name] = counted(value, is_on & counts), counted(jnp.ones_like(value), is_on & counts)
    return gains


def play(task: Task, mind: Mind, block: Episodes) -> Played:
    keys = jax.vmap(lambda key: jax.random.split(key, task.steps + 1), out_axes=1)(block.key)

    def reveal(state: Any) -> dict[str, Array]:
        return jax.tree.map(jnp.int32, dict(jax.vmap(task.reveal)(state))) if task.variables else {}

    def advance(before: tuple, keys: Array) -> tuple[tuple, dict[str, Any]]:
        memory, state, senses, is_on = before
        memory, action, outputs = mind.think(memory, senses)
        state, observation, outcome = jax.vmap(task.step, (0, 0, -1))(keys, state, action)
        gains = _gains(task, outcome, outputs, is_on)
        feedback = _feedback(task, action, gains["reward"]) if outcome.feedback is None else outcome.feedback.T
        seen = (jnp.asarray(x, jnp.float32) for x in (observation.T, senses.observation, feedback))
        return (memory, state, Senses._make([*seen, is_on & outcome.learns]), is_on & ~outcome.done), gains

    def step(carry: Any, keys: Array) -> tuple[tuple, Array]:
        before, totals, variables = carry
        after, gains = advance(before, keys)
        variables = jax.tree.map(partial(jnp.where, after[2].learns), reveal(before[1]), variables)
        return (after, jax.tree.map(jnp.add, totals, gains), variables), gains["reward"]

    start = (mind.begin(keys[0]), block.state, idle_senses(task, block.observation.T), jnp.ones(LANES, bool))
    zeros = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), jax.eval_shape(advance, start, keys[0])[1])
    # In two steps a turn, the weights go to a second buffer and back. In one, XLA would copy them all.
    (end, totals, variables), rewards = loops.scan(step, (start, zeros, reveal(block.state)), keys[1:], unroll=2)
    return Played(totals, rewards, variables, mind.think(end[0], end[2])[0])
