"""`task=belief`: predict an actor, or what a watcher who is sometimes away expects of it."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from evorep.closed_loop import Outcome, Senses
from evorep.core.agent import Agent
from evorep.core.batching import take
from evorep.core.files import Document
from evorep.core.settings import Share
from evorep.kernels.dice import Dice
from evorep.model import Findings, Table
from evorep.plastic.genome import NONE, Connections, Hidden
from evorep.social.network import Sizes
from evorep.social.relatives.partnered import Partnered
from evorep.social.task import baselines

PRESENT, ABSENT, ABOUT_ACTOR, ABOUT_WATCHER = range(-4, 0)  # the inputs that follow the environment's
KINDS = ("actor", "watcher")
EPISODES_TO_FIT_A_LOOKUP = 4096


class Step(NamedTuple):
    """`actor` and `watcher` are mental states: the true one, and the one that the watcher believes in."""

    environment: Array
    is_present: Array
    about_watcher: Array
    actor: Array
    watcher: Array
    action: Array
    expected: Array
    is_predictable: Array


class State(NamedTuple):
    """Nobody heeds the answers, so all steps are drawn at the start."""

    steps: Step
    time: Array

    @property
    def now(self) -> Step:
        return take(self.steps, jnp.minimum(self.time, len(self.steps.action) - 1))


class Belief(Partnered):
    """conf/task/belief.yaml explains each key."""

    name_in_files: ClassVar = "belief"
    shares: ClassVar = ("performance", "false_belief", "true_belief", "about_actor")
    share_meanings: ClassVar = {
        "Performance": "The share of right answers, on the steps where an ideal observer could be sure.",
        "False belief": "That share where it is asked what the watcher expects, and the watcher is wrong. The control "
        "credits the watcher with its own knowledge, and scores near 0; merely being a round late scores far more.",
        "True belief": "That share where the watcher is absent but right. Only both together show a theory of mind.",
    }

    partner: str = "paper4"
    attendance: Share = 0.5
    environments: Annotated[int, Field(ge=1, le=64, strict=True)] = 6
    actions: Annotated[int, Field(ge=2, le=32, strict=True)] = 4  # type: ignore[misc]
    hidden: Hidden = 40
    connections: Connections = 300

    @property
    def observations(self) -> int:
        return self.environments - PRESENT

    @property
    def feedback(self) -> int:
        return self.actions

    @property
    def steps(self) -> int:
        return self.rounds * self.environments

    @property
    def variables(self) -> dict[str, int]:
        return {f"{kind}{bit}": 2 for kind in KINDS for bit in range(self.mental_bits)}

    @property
    def table_sizes(self) -> Sizes:
        return Sizes(environments=self.environments, mental_bits=self.mental_bits, actions=self.actions)

    @property
    def curves(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("performance", "false_belief", "true_belief") if self.attendance < 1 else ("performance",)

    @property
    def headline(self) -> dict[str, str]:  # type: ignore[override]
        return super().headline | {f"interchange, {kind}'s bits": f"by_kind.{kind}.interchange" for kind in KINDS}

    def _seen(self, environment: Any, is_present: Any, about_watcher: Any) -> Array:
        flags = jnp.stack([is_present, ~is_present, ~about_watcher, about_watcher]).astype(jnp.float32)
        return jnp.concatenate([jax.nn.one_hot(environment, self.environments, dtype=jnp.float32), flags])

    def reset(self, key: Array, **world: Any) -> tuple[State, Array]:
        (own_key, actor_key), table = jax.random.split(key), jnp.asarray(world["partner"])
        dice, rounds = Dice(own_key), jnp.arange(self.rounds, dtype=jnp.int32)
        episode = take(self.rules.record(actor_key[None], table, dice.below(len(table), (1,))), 0)
        attends = (dice.uniform((self.rounds,)) < self.attendance) | (rounds == 0)
        believed = episode.mental_state[jax.lax.cummax(jnp.where(attends, rounds, 0))]
        present, actor, watcher = (jnp.repeat(x, self.environments) for x in (attends, episode.mental_state, believed))
        environment, about_watcher = episode.environment.ravel(), dice.uniform((self.steps,)) < 0.5
        # The last round that the watcher attended has shown every environment.
        is_predictable = episode.predictable.ravel() | (about_watcher & ~present)
        answers = (episode.action.ravel(), table[watcher, environment], is_predictable)
        state = State(Step(environment, present, about_watcher, actor, watcher, *answers), jnp.int32(0))
        return state, self._seen(*state.now[:3])

    def step(self, key: Array, state: State, action: Array) -> tuple[State, Array, Outcome]:
        now, state = state.now, state._replace(time=state.time + 1)
        answer = jnp.where(now.about_watcher, now.expected, now.action)
        is_right, is_away = action == answer, now.about_watcher & ~now.is_present
        shares = {
            "performance": (is_right, now.is_predictable),
            "false_belief": (is_right, is_away & (now.expected != now.action)),
            "true_belief": (is_right, is_away & (now.expected == now.action)),
            "about_actor": (is_right, now.is_predictable & ~now.about_watcher),
        }
        feedback = jax.nn.one_hot(now.action, self.actions, dtype=jnp.float32)
        outcome = Outcome(
            is_right, feedback=feedback, target=jnp.where(now.is_predictable, answer, NONE), shares=shares
        )
        return state, self._seen(*state.now[:3]), outcome

    def reveal(self, state: State) -> dict[str, Array]:
        return self.bits("actor", state.now.actor) | self.bits("watcher", state.now.watcher)

    def questions(self) -> Array:
        """With the watcher away, since otherwise the two must agree."""
        environment, about_watcher = np.indices((self.environments, 2), np.int32).reshape(2, -1)
        return jax.vmap(self._seen)(environment, about_watcher < 0, about_watcher > 0)

    def right_action(self, variables: dict[str, Array], observation: Array, **world: Any) -> Array:
        actor, watcher = (self.mental_state(kind, variables) for kind in KINDS)
        state = jnp.where(observation[ABOUT_WATCHER] > 0, watcher, actor)
        return jnp.asarray(world["partner"])[state, observation[:PRESENT].argmax()]

    def measured_on(self) -> Self:
        return self.model_copy(update={"attendance": 0.5})

    def analyze(self, key: Array, document: Document) -> Findings:
        found = super().analyze(key, document)
        measures = ("interchange", "others_kept", "functional_importance")
        scores = np.array([[x[name] for name in measures] for x in found.values["by_variable"].values()])
        means = scores.reshape(len(KINDS), self.mental_bits, -1).mean(1).round(6).tolist()
        header = ["bits moved", "its answers follow", "other answers stay", "the same by a transplant"]
        note = "Means over the bits, at an attendance of 0.5. The other answers include all about the other one."
        table = Table("Moving the two apart", header, [[x, *y] for x, y in zip(KINDS, means, strict=True)], note)
        by_kind = {kind: dict(zip(measures, row, strict=True)) for kind, row in zip(KINDS, means, strict=True)}
        return replace(found, values=found.values | {"by_kind": by_kind}, tables=[*found.tables, table])

    def baselines(self, **world: Any) -> dict[str, Agent]:
        table = jnp.asarray(world["partner"])
        fixed, late = (x(table, self.actions) for x in (baselines.non_learner, baselines.repeat_last))
        ideal = self.predicting(baselines.observer(table, self.actions, self.rules), self.environments)
        late = self.predicting(late, self.environments)
        return {
            "non_learner": self.predicting(fixed, self.environments),
            "own_knowledge": ideal,
            "round_late": late,
            "recent_actions": self._with_lookup(late, world),
            "cache": self._with_cache(late),
            "ideal_observer": self._with_cache(ideal),
        }

    def _with_cache(self, predictor: Agent) -> Agent:
        """For an absent watcher, it gives the action last seen here in the watcher's presence."""

        def step(state: tuple[Any, Array], senses: Senses) -> tuple[Any, Array]:
            (inner, answer), seen, last = predictor.step(state[0], senses), senses.observation, senses.last_observation
            cache = jnp.where(last[:PRESENT] * last[PRESENT] > 0, jnp.int32(senses.feedback.argmax()), state[1])
            is_away = seen[ABSENT] * seen[ABOUT_WATCHER] > 0
            return (inner, cache), jnp.where(is_away, cache[seen[:PRESENT].argmax()], answer)

        return Agent(lambda key: (predictor.init(key), jnp.zeros(self.environments, jnp.int32)), step)

    def _with_lookup(self, predictor: Agent, world: dict[str, Any]) -> Agent:
        """For the watcher, present or not, it looks up the likeliest false belief by the last two actions here."""
        keys = jax.random.split(jax.random.key(0), EPISODES_TO_FIT_A_LOOKUP)
        steps = jax.vmap(lambda key: self.reset(key, **world)[0].steps)(keys)
        order = jnp.argsort(steps.environment.reshape(len(keys), self.rounds, -1), 2)
        steps = jax.tree.map(lambda x: jnp.take_along_axis(x.reshape(order.shape), order, 2), steps)
        before = jnp.pad(steps.action, ((0, 0), (2, 0), (0, 0)), constant_values=self.actions)
        cells = (steps.environment, before[:, 1:-1], before[:, :-2], steps.expected)
        votes = jnp.zeros((self.environments, self.actions + 1, self.actions + 1, self.actions), jnp.int32)
        lookup = jnp.int32(votes.at[cells].add(jnp.int32(steps.expected != steps.action)).argmax(-1))

        def step(state: tuple[Any, Array], senses: Senses) -> tuple[Any, Array]:
            (inner, answer), here = predictor.step(state[0], senses), senses.observation[:PRESENT].argmax()
            later = jnp.stack([jnp.full(self.environments, senses.feedback.argmax(), jnp.int32), state[1][0]])
            recent = jnp.where(senses.last_observation[None, :PRESENT] > 0, later, state[1])
            return (inner, recent), jnp.where(
                senses.observation[ABOUT_WATCHER] > 0, lookup[here, *recent[:, here]], answer
            )

        return Agent(lambda key: (predictor.init(key), jnp.full((2, self.environments), self.actions, jnp.int32)), step)
