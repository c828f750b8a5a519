"""The two prediction tasks, as pure `reset` and `step` functions."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from pydantic import Field

from evorep import loops, xla
from evorep.batching import looped
from evorep.dice import Dice
from evorep.settings import InputError, Settings, Share
from evorep.social.genome import NONE

Table = Int[Array, "mental_states environments"]
Rounds = Annotated[int, Field(ge=1, le=1000, strict=True)]


class Observation(NamedTuple):
    """What A1 knows when it has to predict. `last_action` is -1 when there is nothing to learn from."""

    environment: Array
    last_environment: Array
    last_action: Array
    is_new_round: Array


class Outcome(NamedTuple):
    """The truth about the step just taken."""

    reward: Array
    action: Array
    mental_state: Array
    done: Array


class State(NamedTuple):
    partner: Table
    environments: Int[Array, "steps"]
    flips: Int[Array, "rounds"]
    mental_state: Array
    time: Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Episodes:
    """Whole episodes. A partner ignores what is predicted of it, so one recording serves a whole population."""

    environment: Int[Array, "episodes rounds environments"]
    action: Int[Array, "episodes rounds environments"]
    mental_state: Int[Array, "episodes rounds"]
    predictable: Bool[Array, "episodes rounds environments"]
    learning_rounds: int = field(metadata={"static": True})
    first_scored_round: int = field(metadata={"static": True})


class Task(Settings):
    """Predict a partner whose mental state is constant (first order) or flips one bit each round (second order).

    Attributes:
        rounds: the length of the second order task, all of it scored.
        learning_rounds, test_rounds: the phases of the first order task; only the second is scored.
    """

    order: Annotated[int, Field(ge=1, le=2, strict=True)] = 2
    flip_probability: Share = 1.0
    rounds: Rounds = 9
    learning_rounds: Rounds = 4
    test_rounds: Rounds = 2

    @property
    def length(self) -> int:
        return self.rounds if self.order == 2 else self.learning_rounds + self.test_rounds

    @property
    def rounds_with_learning(self) -> int:
        return self.rounds if self.order == 2 else self.learning_rounds

    @property
    def first_scored_round(self) -> int:
        return 0 if self.order == 2 else self.learning_rounds

    @property
    def change_probability(self) -> float:
        return self.flip_probability if self.order == 2 else 0.0

    def reset(self, key: Array, partner: Table, mental_state: Array | int) -> tuple[State, Observation]:
        """Starts an episode with a partner in the given mental state."""
        dice = Dice(key)
        environments = dice.permutations((self.length, partner.shape[1])).reshape(-1)
        bit = dice.below(mental_bits(partner), (self.length,))
        flips = jnp.where(dice.coin(self.change_probability, (self.length,)), 1 << bit, 0)
        state = State(jnp.asarray(partner, jnp.int32), environments, flips, jnp.int32(mental_state), jnp.int32(0))
        return state, Observation(environments[0], jnp.int32(NONE), jnp.int32(NONE), jnp.bool(True))

    def step(self, state: State, prediction: Array | int) -> tuple[State, Observation, Outcome]:
        """Scores a prediction, reveals the partner's action and moves on to the next environment."""
        per_round = state.partner.shape[1]
        this_round, time = state.time // per_round, state.time + 1
        environment = xla.get(state.environments, state.time)
        action = xla.get(state.partner.reshape(-1), state.mental_state * per_round + environment)
        reward = (prediction == action) & (this_round >= self.first_scored_round)
        outcome = Outcome(reward.astype(jnp.float32), action, state.mental_state, time == len(state.environments))
        is_new_round = time % per_round == 0
        mental_state = state.mental_state ^ jnp.where(is_new_round, xla.get(state.flips, this_round), 0)
        shown = jnp.where(this_round < self.rounds_with_learning, action, NONE)
        observation = Observation(xla.get(state.environments, time), environment, shown, is_new_round)
        return state._replace(mental_state=mental_state, time=time), observation, outcome

    def drift(self, belief: Float[Array, "mental_states *lanes"]) -> Float[Array, "mental_states *lanes"]:
        """Applies the transition matrix of a new round to a distribution over mental states."""
        bits = mental_bits(belief)
        flipped = sum(belief[np.arange(len(belief)) ^ (1 << bit)] for bit in range(bits)) / bits
        return (1 - self.change_probability) * belief + self.change_probability * flipped

    @partial(jax.jit, static_argnames=("self", "lifetimes"))
    def sample(self, key: Array, partner: Table, lifetimes: int = 1) -> Episodes:
        """Plays out lifetimes, each of one episode per starting mental state."""
        if partner.ndim != 2 or len(partner) < 2 or len(partner) != 2 ** mental_bits(partner):
            raise InputError(f"partner has shape {partner.shape}; it needs (2 ** mental bits, environments)")
        return looped(self._play)(jax.random.split(key, lifetimes * len(partner)), jnp.asarray(partner))

    def _play(self, keys: Array, partner: Table) -> Episodes:
        total = len(keys)
        axes = State(None, 0, 0, 0, None)  # type: ignore[arg-type]
        reset = jax.vmap(self.reset, (0, None, 0), (axes, 0))
        states, _ = reset(keys, partner, jnp.arange(total) % len(partner))

        def advance(states: State, _: None) -> tuple[State, tuple[Array, ...]]:
            states, seen, outcome = jax.vmap(self.step, (axes, None), (axes, 0, 0))(states, 0)
            return states, (seen.last_environment, outcome.action, outcome.mental_state)

        _, record = loops.scan(advance, states, length=self.length * partner.shape[1])
        environment, action, mental_state = (column.T.reshape(total, self.length, -1) for column in record)
        predictable = self._predictable(partner, environment, action)
        return Episodes(
            environment, action, mental_state[..., 0], predictable, self.rounds_with_learning, self.first_scored_round
        )

    def _predictable(self, partner: Table, environment: Array, action: Array) -> Array:
        """Whether every mental state that an ideal observer still holds possible gives the partner's action."""

        def observe_round(possible: Array, seen: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            environment, action, is_shown = seen

            def observe(possible: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
                ruled_out = possible & (partner[:, step[0]] != step[1][None])
                return possible & ~(ruled_out & is_shown), ~ruled_out.any(0)

            possible, predictable = loops.scan(observe, possible, (environment, action))
            return self.drift(possible.astype(jnp.float32)) > 0, predictable

        is_shown = jnp.arange(self.length) < self.rounds_with_learning
        rounds = (environment.transpose(1, 2, 0), action.transpose(1, 2, 0), is_shown)
        return loops.scan(observe_round, jnp.ones((len(partner), len(action)), bool), rounds)[1].transpose(2, 0, 1)


def mental_bits(by_mental_state: Array) -> int:
    return len(by_mental_state).bit_length() - 1
