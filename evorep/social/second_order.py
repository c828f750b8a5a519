"""A direct test of second order learning, by the paper's definition: past events improve later learning."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from evorep.agent import Agent
from evorep.social.scoring import observations
from evorep.social.task import Observation, Table, Task

EARLIER_ROUNDS = 2


class SecondOrder(NamedTuple):
    """How much one observation raises accuracy in the *other* environments, after each kind of history.

    `effect` is `after_true - after_unrelated`, with the standard error of its paired mean.
    """

    after_true: Array
    after_unrelated: Array
    effect: Array
    standard_error: Array

    @property
    def passed(self) -> Array:
        """Three standard errors above zero."""
        return self.effect > 3 * self.standard_error


def second_order_test(
    key: Array, agent: Agent, partner: Table, flip_probability: float = 1.0, lifetimes: int = 64
) -> SecondOrder:
    """Shows an agent two rounds, then one observation of a third that either follows from them or does not.

    The unrelated round is another episode's. Predictions before and after are taken on copies of the agent's state.
    """
    episode_key, agent_key, order_key = jax.random.split(key, 3)
    partner = jnp.asarray(partner)
    episodes = Task(flip_probability=flip_probability, rounds=EARLIER_ROUNDS + 1).sample(
        episode_key, partner, lifetimes
    )
    environments, total = jnp.arange(partner.shape[1], dtype=jnp.int32), len(episodes.action)
    past = EARLIER_ROUNDS * len(environments)

    def gain(key: Array, seen: Observation, shown: Array, mental_states: Array) -> Array:
        state = lax.scan(agent.step, agent.init(key), jax.tree.map(lambda x: x[:past], seen))[0]
        opening = jax.tree.map(lambda x: x[past], seen)

        def probe(state: Array, observation: Observation) -> Array:
            return jax.vmap(lambda here: agent.step(state, observation._replace(environment=here))[1])(environments)

        before = probe(state, opening)

        def one_history(shown: Array, mental_state: Array) -> Array:
            truth, informed = partner[mental_state], agent.step(state, opening._replace(environment=shown))[0]
            after = probe(informed, Observation(shown, shown, truth[shown], jnp.bool(False)))
            improvement = (after == truth).astype(jnp.float32) - (before == truth)
            return jnp.where(environments != shown, improvement, 0).sum() / max(len(environments) - 1, 1)

        return jax.vmap(one_history)(shown, mental_states)

    # The same third rounds serve under both histories, so an agent with no memory scores exactly zero.
    other = jax.random.permutation(order_key, total)
    third_rounds = (jnp.stack([x, x[other]], 1) for x in (episodes.environment[:, -1, 0], episodes.mental_state[:, -1]))
    gains = jax.vmap(gain)(jax.random.split(agent_key, total), observations(episodes), *third_rounds)
    differences = gains[:, 0] - gains[jnp.argsort(other), 1]
    return SecondOrder(*gains.mean(0), differences.mean(), differences.std(ddof=1) / total**0.5)  # type: ignore[call-arg]
