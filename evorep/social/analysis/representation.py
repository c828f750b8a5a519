"""Representation on the social task: the paper's representationality (its section 3), and interchange."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from evorep.core.agent import Agent, as_argument
from evorep.core.batching import count
from evorep.core.settings import InputError
from evorep.kernels import Schedule
from evorep.measures import interchange as patching
from evorep.measures.correspondence import correspondence_sets, means_by_situation, readout
from evorep.measures.interchange import Interchange
from evorep.measures.transplants import functional_importance, with_controls
from evorep.measures.variables import Values, bits_of
from evorep.plastic.genome import Genome, checked
from evorep.social.analysis.subjects import Subject, subject_of
from evorep.social.network import Network
from evorep.social.task.dynamics import z_codes
from evorep.social.task.rules import Partner, Task

LIFETIMES = 32
REPRESENTED = 0.5  # the functional importance from which a bit counts as represented
Variables = str | tuple[int, ...]
"""Whose bits to look for: "m", the mental state; "z", which rotated dynamics flip; or a code for each state."""


class Representation(NamedTuple):
    """One measurement, which is noisy: a final figure is the median of nine.

    Attributes:
        representationality: the mean of `functional_importance`.
        functional_importance: for each bit, how often transplanting its set flips what the host believes of it.
        sets: the connections whose mean weight alone tells the bit.
        mean_weights: the weights after a round, averaged for each of the partner's mental states.
    """

    representationality: Float[Array, "*genomes"]
    functional_importance: Float[Array, "*genomes bits"]
    sets: Bool[Array, "*genomes bits connections"]
    mean_weights: Float[Array, "*genomes mental_states connections"]


class Controls(NamedTuple):
    """What functional importance should be held against, for each bit.

    Attributes:
        random_set_importance: the importance of a random set of as many plastic connections.
        untouched_importance: that of the host with nothing transplanted. It is high in a network whose predictions
            hardly depend on the bit, however readable its weights are.
        readout: how often the set's weights give the bit away in single held-out episodes; 0.5 is chance.
    """

    random_set_importance: Float[Array, "bits"]
    untouched_importance: Float[Array, "bits"]
    readout: Float[Array, "bits"]


def _bits(variables: Variables, states: int) -> Values:
    codes = {"m": range(states), "z": z_codes(states)}.get(variables, ()) if isinstance(variables, str) else variables
    if len(codes) != states:
        raise InputError(f"variables should be 'm', 'z' or a tuple of {states} codes, not {variables!r:.60}")
    return bits_of(codes)  # type: ignore[arg-type]


def _measure(
    key: Array, subject: Subject, partner: Partner, task: Task, variables: Variables, controlled: bool
) -> tuple[Representation, Controls | None]:
    partner, bits = jnp.asarray(partner), _bits(variables, len(partner))
    episodes, used = task.sample(key, partner, LIFETIMES * (2 if controlled else 1)), LIFETIMES * len(partner)
    snapshots = subject.live(episodes)
    shown, learned = (
        jax.lax.collapse(x[:used, : episodes.learning_rounds], 0, 2) for x in (episodes.mental_state, snapshots)
    )
    mean_weights = means_by_situation(shown, learned, len(partner))
    sets = correspondence_sets(mean_weights, bits)
    states, weights = episodes.mental_state[:, -1], snapshots[:, -1]
    variants = sets[None]
    if controlled:
        is_plastic = (learned != learned[:1]).any(0) if subject.is_plastic is None else subject.is_plastic
        variants = with_controls(jax.random.fold_in(key, count(episodes)), sets, is_plastic)
    fitting, testing = (states[:used], weights[:used]), (states[used:], weights[used:])
    importance = functional_importance(subject.answer, partner, bits, *fitting, variants)
    found = Representation(importance[0].mean(), importance[0], sets, mean_weights)
    return found, Controls(importance[1], importance[2], readout(sets, bits, fitting, testing)) if controlled else None


_jit = partial(jax.jit, static_argnames=("network", "task", "schedule", "variables"))


@_jit
def representationality(
    key: Array,
    genomes: Genome,
    partner: Partner,
    network: Network = Network(),
    task: Task = Task(),
    schedule: Schedule = "auto",
    variables: Variables = "m",
) -> Representation:
    """Measures each genome of a population once, all on the same episodes."""

    def measure(genome: Genome) -> Representation:
        return _measure(key, subject_of(key, genome, partner, network, schedule), partner, task, variables, False)[0]

    return jax.lax.map(measure, checked(network, genomes, 1))


def _as_argument(who: Genome | Agent) -> Genome | Agent:
    return as_argument(who) if isinstance(who, Agent) else who


def controlled_representationality(
    key: Array,
    genome: Genome | Agent,
    partner: Partner,
    network: Network = Network(),
    task: Task = Task(),
    schedule: Schedule = "auto",
    variables: Variables = "m",
) -> tuple[Representation, Controls]:
    """Measures one genome once, with the controls. It takes any agent too, whose state then stands for the weights."""
    return _controlled(key, _as_argument(genome), partner, network, task, schedule, variables)


@_jit
def _controlled(
    key: Array, who: Genome | Agent, partner: Partner, network: Network, task: Task, schedule: Schedule,
    variables: Variables,
) -> tuple[Representation, Controls | None]:  # fmt: skip
    return _measure(key, subject_of(key, who, partner, network, schedule), partner, task, variables, True)


def interchange(
    key: Array,
    genome: Genome | Agent,
    partner: Partner,
    network: Network = Network(),
    task: Task = Task(),
    schedule: Schedule = "auto",
    variables: Variables = "m",
) -> Interchange:
    """Measures one genome or any agent after the learning phase of the first order task, whatever the task's order.

    >>> network, genome, partner = social.load("best-second-order")
    >>> print(social.interchange(jax.random.key(0), genome, partner, network).by_bit > 0.9)
    [ True  True  True  True]
    """
    first_order = task.model_copy(update={"order": 1, "test_rounds": 1})
    return _interchange(key, _as_argument(genome), partner, network, first_order, schedule, variables)


@_jit
def _interchange(
    key: Array, who: Genome | Agent, partner: Partner, network: Network, task: Task, schedule: Schedule,
    variables: Variables,
) -> Interchange:  # fmt: skip
    episode_key, agent_key, patch_key = jax.random.split(key, 3)
    subject, used = subject_of(agent_key, who, partner, network, schedule), LIFETIMES * len(partner)
    episodes, last = task.sample(episode_key, partner, 2 * LIFETIMES), task.learning_rounds - 1
    states, learned = episodes.mental_state[:, last], subject.live(episodes)[:, last]
    halves = (states[:used], learned[:used]), (states[used:], learned[used:])
    return patching.interchange(patch_key, subject.answer, partner, _bits(variables, len(partner)), *halves)
