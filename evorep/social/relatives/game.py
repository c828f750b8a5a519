"""`task=game`: the network acts in place of predicting, and its own moves decide what it gets to see."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from evorep.closed_loop import Outcome
from evorep.closed_loop.task import World
from evorep.core.agent import Agent
from evorep.core.files import Document
from evorep.core.settings import InputError
from evorep.evolution import Recipe
from evorep.kernels.dice import Dice
from evorep.model import Findings
from evorep.plastic.genome import NONE
from evorep.social.network import Sizes
from evorep.social.relatives import payoffs
from evorep.social.relatives.partnered import Partnered
from evorep.social.relatives.payoffs import Payoffs
from evorep.social.task import baselines
from evorep.social.task.dynamics import course, transitions
from evorep.social.task.rules import Partner, Rounds

TIE = 1e-6  # of the payoffs' range
CAVEAT = " A memory-one strategy's bits show directly in its moves, so remembering those is enough for a high figure."


class State(NamedTuple):
    """`theirs` and `best` are the two players' moves in each round and environment, and `scaled` the payoffs."""

    theirs: Array
    best: Array
    scaled: Array
    mental_states: Array
    environment: Array
    time: Array


class Game(Partnered):
    """conf/task/game.yaml explains each key."""

    name_in_files: ClassVar = "game"
    shares: ClassVar = ("performance",)
    share_meanings: ClassVar = {
        "Performance": "The mean payoff, scaled so that the best fixed reply to each environment gets 0, and a player "
        "who is told the partner's mental state gets 1. The controls are the baselines, such as expecting a repeat."
    }

    payoffs: Payoffs = "rock_paper_scissors"
    order: Annotated[int, Field(ge=1, le=2, strict=True)] = 2
    round_length: Rounds = 9
    learning_rounds: Rounds = 4
    test_rounds: Rounds = 2

    @property
    def actions(self) -> int:
        return len(payoffs.matrix_of(self.payoffs))

    @property
    def feedback(self) -> int:
        return self.actions

    @property
    def observations(self) -> int:
        return self.actions**2

    @property
    def steps(self) -> int:
        return self.rules.length * self.round_length

    @property
    def variables(self) -> dict[str, int]:
        return {f"bit{bit}": 2 for bit in range(self.mental_bits)}

    @property
    def table_sizes(self) -> Sizes:
        return Sizes(environments=self.observations, mental_bits=self.mental_bits, actions=self.actions)

    def idle(self, recipe: Recipe | None = None, has_init: bool = False) -> dict[str, str]:
        unused = ("rounds", "dynamics", "flip_probability") if self.order == 1 else ("test_rounds",)
        return super().idle(recipe, has_init) | {f"task.{key}": f"task.order is {self.order}" for key in unused}

    def table(self, seed: int) -> Partner:
        if self.actions > 2 or self.partner != "random":
            return super().table(seed)
        if self.mental_bits != self.observations:
            raise InputError("task.mental_bits: with two moves the mental states are the 16 memory-one strategies")
        return cast(Partner, np.arange(16, dtype=np.int32)[:, None] >> np.arange(4, dtype=np.int32) & 1)

    def world_with(self, table: np.ndarray) -> World:
        rules, matrix = self.rules, payoffs.matrix_of(self.payoffs)
        drift = transitions(self.dynamics, self.mental_bits, rules.change_probability)
        is_scored = np.arange(rules.length) >= rules.first_scored_round
        match = payoffs.Match(matrix - matrix.min(), table, drift, is_scored, self.round_length)
        (best, ceiling), (fixed, floor) = payoffs.told_player(match), payoffs.best_fixed_player(match)
        if ceiling - floor <= TIE * np.ptp(matrix):
            raise InputError("task.payoffs: a fixed player does as well as one who is told the mental state")
        scaled = ((match.payoffs - floor) / (ceiling - floor)).astype(np.float32)
        return {"partner": table, "best": best, "fixed": fixed, "scaled": scaled}

    def _seen(self, environment: Array) -> Array:
        return jax.nn.one_hot(environment, self.observations, dtype=jnp.float32)

    def reset(self, key: Array, **world: Any) -> tuple[State, Array]:
        dice, rules = Dice(key), self.rules
        start, environment = dice.below(2**self.mental_bits), dice.below(self.observations)
        states = course(self.dynamics, self.mental_bits, rules.change_probability, dice, start, rules.length)
        theirs, best = (jnp.asarray(world[name])[states] for name in ("partner", "best"))
        return State(theirs, best, world["scaled"], states, environment, jnp.int32(0)), self._seen(environment)

    def step(self, key: Array, state: State, action: Array) -> tuple[State, Array, Outcome]:
        this_round, rules = state.time // self.round_length, self.rules
        theirs, best = state.theirs[this_round][state.environment], state.best[this_round][state.environment]
        is_scored, environment = this_round >= rules.first_scored_round, action * self.actions + theirs
        outcome = Outcome(
            reward=jnp.where(is_scored, jnp.asarray(payoffs.matrix_of(self.payoffs), jnp.float32)[action, theirs], 0),
            feedback=jax.nn.one_hot(theirs, self.actions, dtype=jnp.float32),
            learns=this_round < rules.rounds_with_learning,
            target=jnp.where(is_scored, best, NONE),
            shares={"performance": (state.scaled[action, theirs], is_scored)},
        )
        return state._replace(environment=environment, time=state.time + 1), self._seen(environment), outcome

    def reveal(self, state: State) -> dict[str, Array]:
        return self.bits("bit", state.mental_states[state.time // self.round_length])

    def questions(self) -> np.ndarray:
        return np.eye(self.observations)

    def right_action(self, variables: dict[str, Array], observation: Array, **world: Any) -> Array:
        return jnp.asarray(world["best"])[self.mental_state("bit", variables), observation.argmax()]

    def measured_on(self) -> Self:
        return self.model_copy(update={"order": 1, "test_rounds": 1})

    def analyze(self, key: Array, document: Document) -> Findings:
        *others, measures = (found := super().analyze(key, document)).tables
        note = " Measured at first order." + CAVEAT * (self.actions == 2)
        return replace(found, tables=[*others, measures._replace(note=measures.note + note)])

    def baselines(self, **world: Any) -> dict[str, Agent]:
        """But for the first, each makes the best reply to the move that it predicts."""
        table, replies = jnp.asarray(world["partner"]), jnp.int32(payoffs.matrix_of(self.payoffs).argmax(0))
        predictors = {
            "repeat_last": baselines.repeat_last(table, self.actions),
            "nearest_state_observer": baselines.nearest_state(table, self.rules),
            "ideal_observer": baselines.observer(table, self.actions, self.rules),
        }
        fixed = Agent(lambda key: (), lambda _, senses: ((), jnp.asarray(world["fixed"])[senses.observation.argmax()]))
        return {"non_learner": fixed} | {
            name: self.predicting(predictor, self.round_length, lambda move: replies[move])
            for name, predictor in predictors.items()
        }
