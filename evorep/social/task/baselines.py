"""Predictors to set evolved networks against. Each is an `Agent`, built for a partner's table."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
lazy import optax

from evorep.core.agent import Agent, bound_agent
from evorep.plastic.genome import NONE
from evorep.social.task.rules import Observation, Partner, Task, mental_bits

LEARNING_RATES = (0.03, 0.1, 0.3, 1.0, 3.0)


def _commonest(actions: int, partner: Partner, key: Array) -> Array:
    return jax.nn.one_hot(partner, actions).sum(0).argmax(1).astype(jnp.int32)


def _remember(last_seen: Array, seen: Observation) -> Array:
    here = (jnp.arange(len(last_seen), dtype=jnp.int32) == seen.last_environment) & (seen.last_action != NONE)
    return jnp.where(here, seen.last_action, last_seen)


def _keep(actions: int, partner: Partner, best: Array, seen: Observation) -> tuple[Array, Array]:
    return best, best[seen.environment]


def _repeat(actions: int, partner: Partner, last_seen: Array, seen: Observation) -> tuple[Array, Array]:
    return _keep(actions, partner, _remember(last_seen, seen), seen)


def non_learner(partner: Partner, actions: int) -> Agent:
    """Predicts each environment's commonest action."""
    return bound_agent(_commonest, _keep, (actions,), partner)


def repeat_last(partner: Partner, actions: int) -> Agent:
    """Predicts the action last seen in this environment; at first, its commonest."""
    return bound_agent(_commonest, _repeat, (actions,), partner)


def _fitting(partner: Partner, seen: Observation) -> Array:
    """The mental states that could have given the last action."""
    return (partner[:, seen.last_environment] == seen.last_action) | (seen.last_action == NONE)


class _Observer(NamedTuple):
    actions: int
    task: Task | None
    repeats: bool
    sees_rounds: bool

    def init(self, partner: Partner, key: Array) -> tuple[Array, Array]:
        return jnp.ones(len(partner), jnp.float32), jnp.full(partner.shape[1], NONE, jnp.int32)

    def step(self, partner: Partner, state: tuple[Array, Array], seen: Observation) -> tuple[Any, Array]:
        belief, last_seen, fits = state[0], _remember(state[1], seen), _fitting(partner, seen).astype(jnp.float32)
        belief = jnp.where((belief * fits).any(), belief * fits, fits)  # after the impossible, it starts afresh
        belief /= belief.sum()
        begins = seen.is_new_round.astype(jnp.float32) if self.sees_rounds else 1 / partner.shape[1]
        belief = (1 - begins) * belief + begins * (self.task.drift(belief) if self.task else 1)
        acts = partner[:, seen.environment, None] == jnp.arange(self.actions, dtype=jnp.int32)[None]
        chances, habit = jnp.where(acts, belief[:, None], 0).sum(0), last_seen[seen.environment]
        keeps_habit = self.repeats & (habit != NONE) & (chances[habit] > 0)
        return (belief, last_seen), jnp.where(keeps_habit, habit, chances.argmax().astype(jnp.int32))


def observer(
    partner: Partner, actions: int, task: Task | None, repeats: bool = False, sees_rounds: bool = True
) -> Agent:
    """Infers the mental state by Bayes' rule, and predicts the likeliest action.

    Args:
        task: whose dynamics it knows. With None it knows none, and forgets everything each round.
        repeats: whether to prefer the action last seen in this environment, unless its belief rules that out.
        sees_rounds: if not, it takes any step to be as likely as another to begin a round.
    """
    settings = _Observer(actions, task, repeats, sees_rounds)
    return bound_agent(_Observer.init, _Observer.step, (settings,), jnp.asarray(partner, jnp.int32))


def _first_state(partner: Partner, nearness: Array, key: Array) -> Array:
    return jnp.int32(0)


def _move_to_nearest(partner: Partner, nearness: Array, state: Array, seen: Observation) -> tuple[Array, Array]:
    state = jnp.where(_fitting(partner, seen), nearness[state], -jnp.inf).argmax().astype(jnp.int32)
    return state, partner[state, seen.environment]


def nearest_state(partner: Partner, task: Task) -> Agent:
    """Remembers one mental state. When contradicted, it takes the one that fits and is the fewest changes away.

    Ties go to the likelier change, and then to the lowest state.
    """
    stay = jnp.eye(len(partner), dtype=jnp.float32)
    moves = task.model_copy(update={"order": 2, "flip_probability": 1.0}).drift(stay).T
    reached, nearness = stay, stay + moves / 2
    for _ in range(mental_bits(partner)):
        reached = (reached + reached @ (moves > 0).astype(jnp.float32) > 0).astype(jnp.float32)
        nearness += reached
    return bound_agent(_first_state, _move_to_nearest, (), jnp.asarray(partner, jnp.int32), nearness)


def _logits(layers: tuple[Array, Array], environment: Array) -> Array:
    return (jnp.tanh(layers[0][environment])[:, None] * layers[1]).sum(0)


class _Perceptron(NamedTuple):
    environments: int
    hidden: int
    actions: int

    def init(self, rate: Array, key: Array) -> tuple[Any, Any]:
        first = jax.random.normal(key, (self.environments, self.hidden), jnp.float32)
        layers = (first, jnp.zeros((self.hidden, self.actions), jnp.float32))
        return layers, optax.sgd(rate).init(layers)

    def step(self, rate: Array, state: tuple[Any, Any], seen: Observation) -> tuple[tuple[Any, Any], Array]:
        def loss(layers: tuple[Array, Array]) -> Array:
            target = jax.nn.one_hot(seen.last_action, self.actions, dtype=jnp.float32)  # zeros if nothing was shown
            return optax.softmax_cross_entropy(_logits(layers, seen.last_environment), target)

        updates, optimiser_state = optax.sgd(rate).update(jax.grad(loss)(state[0]), state[1])
        layers = optax.apply_updates(state[0], updates)
        return (layers, optimiser_state), _logits(layers, seen.environment).argmax().astype(jnp.int32)


def backpropagation(environments: int, actions: int, learning_rate: Array | float, hidden: int = 24) -> Agent:
    """The supervised learner of the paper's footnote 1: a perceptron with one gradient step on each observation."""
    sizes = _Perceptron(environments, hidden, actions)
    return bound_agent(_Perceptron.init, _Perceptron.step, (sizes,), jnp.asarray(learning_rate, jnp.float32))


def reference_predictors(partner: Partner, actions: int, task: Task) -> dict[str, Agent]:
    """The baselines for this partner, as agents by name.

    >>> partner, key = social.paper_partner(), jax.random.key(0)
    >>> observer = social.reference_predictors(partner, 4, social.Task())["ideal_observer"]
    >>> print(social.score_agent(key, observer, social.Task().sample(key, partner)).performance)
    1.0
    """
    return {
        "non_learner": non_learner(partner, actions),
        "repeat_last": repeat_last(partner, actions),
        "forgetful_observer": observer(partner, actions, None),
        "repeating_observer": observer(partner, actions, None, repeats=True),
        "nearest_state_observer": nearest_state(partner, task),
        "round_blind_observer": observer(partner, actions, task, sees_rounds=False),
        "ideal_observer": observer(partner, actions, task),
    }
