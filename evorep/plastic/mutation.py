"""Random genomes, the paper's mutation, and small edits of any gene. The edits are kernel code."""

from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import jax
from jax import Array
from pydantic import Field, model_validator

from evorep.core.settings import Settings, Share, checked_call
from evorep.evolution.variation import Chance, Mutation
from evorep.kernels.dice import among, below, between, coin, normal, successes, uniform, weighted
from evorep.kernels.language import as_float, as_int, clip, copy, exp, log, maximum, where
from evorep.plastic.genome import NONE, Genome, Numbering, Species, empty_genome

Positive = Annotated[float, Field(gt=0, le=100, strict=True)]
Frequency = Annotated[float, Field(ge=0, le=1e9, strict=True)]


class Frequencies(Settings):
    """How often each kind of edit is drawn, in proportion."""

    @model_validator(mode="after")
    def _allow_some_edit(self) -> Self:
        if not any(self.in_order):
            raise ValueError("at least one kind of edit needs a share above 0")
        return self

    @property
    def in_order(self) -> tuple[float, ...]:
        return tuple(float(share) for _, share in self)


class Limits(NamedTuple):
    numbering: Numbering
    learns: bool
    transmitters: bool


def limits_of(network: Species) -> Limits:
    return Limits(network.numbering, network.learns, network.transmitters)


def connect(genome: Any, slot: int, pre: int, post: int, transmitter: int, modulator: int, weight: Any) -> None:
    """Does nothing at slot -1, which `among` gives when there is no room."""
    if slot >= 0:
        genome.active[slot], genome.input[slot], genome.output[slot] = True, pre, post
        genome.transmitter[slot], genome.modulator[slot], genome.weight[slot] = transmitter, modulator, weight


def any_slot(dice: Any, genome: Any, is_active: bool) -> int:
    return among(dice, genome.active, len(genome.active), is_active)


def new_value(dice: Any, round_values: float) -> Any:
    return where(coin(dice, round_values), as_float(below(dice, 5)) / 2 - 1, between(dice, -1, 1))


def varied(dice: Any, value: Any, fresh: Any, noise: float) -> Any:
    return where(coin(dice, 0.5), fresh, clip(value + noise * normal(dice), -1, 1))


def _or_none(dice: Any, neuron: int, allowed: bool) -> int:
    return where(coin(dice, 0.5) & allowed, neuron, NONE)


def _any_output(dice: Any, numbering: Numbering) -> int:
    return numbering.first_hidden + below(dice, numbering.neurons - numbering.first_hidden)


def _add_any(dice: Any, genome: Any, slot: int, limits: Limits) -> None:
    post = _any_output(dice, limits.numbering)
    transmitter = _or_none(dice, below(dice, post), limits.transmitters)
    modulator = _or_none(dice, below(dice, limits.numbering.neurons), limits.learns)
    connect(genome, slot, below(dice, post), post, transmitter, modulator, between(dice, -1, 1))


class _Founder(NamedTuple):
    limits: Limits
    connections: int


def _found(dice: Any, genome: Any, settings: _Founder, flags: Any) -> None:
    for neuron in range(len(genome.bias)):
        genome.bias[neuron], genome.is_step[neuron] = between(dice, -1, 1), coin(dice, 0.5)
    for slot in range(len(genome.active)):
        _add_any(dice, genome, slot, settings.limits)
        genome.active[slot] = slot < settings.connections


@partial(jax.jit, static_argnames=("network", "connections"))
def random_genome(key: Array, network: Species, connections: int = 20) -> Genome:
    """A founder with uniform genes. `vmap` it over keys for a population."""
    settings = _Founder(limits_of(network), int(connections))
    return Mutation(empty_genome, network, _found, settings)(key, empty_genome(network))


class _Paper(NamedTuple):
    limits: Limits
    rate_exponent: float
    add: float
    remove: float
    noise: float


def _with_errors(dice: Any, child: Any, parent: Any, settings: _Paper) -> None:
    """Every gene is offered a new value. Such loops are vectorised, and beat skipping to those that take it."""
    rate, limits = exp(settings.rate_exponent * log(uniform(dice))), settings.limits
    neurons, slots = limits.numbering.neurons, len(child.active)
    copy(child.active, parent.active)
    for slot in range(slots):
        child.input[slot] = where(coin(dice, rate), below(dice, neurons), parent.input[slot])
    for slot in range(slots):
        child.output[slot] = where(coin(dice, rate), _any_output(dice, limits.numbering), parent.output[slot])
    optional = (
        (child.transmitter, parent.transmitter, limits.transmitters),
        (child.modulator, parent.modulator, limits.learns),
    )
    for new, old, allowed in optional:
        for slot in range(slots):
            drawn = below(dice, 2 * neurons)
            new[slot] = where(coin(dice, rate), where(allowed & (drawn < neurons), drawn, NONE), old[slot])
    for values, before in ((child.weight, parent.weight), (child.bias, parent.bias)):
        for index in range(len(values)):
            values[index] = where(
                coin(dice, rate), varied(dice, before[index], between(dice, -1, 1), settings.noise), before[index]
            )
    for neuron in range(len(child.is_step)):
        child.is_step[neuron] = parent.is_step[neuron] ^ coin(dice, rate / 2)


def _add_and_remove(dice: Any, genome: Any, settings: _Paper, flags: Any) -> None:
    for _ in range(successes(dice, settings.add)):
        _add_any(dice, genome, any_slot(dice, genome, False), settings.limits)
    for _ in range(successes(dice, settings.remove)):
        slot = any_slot(dice, genome, True)
        if slot >= 0:
            genome.active[slot] = False
    for slot in range(len(genome.active)):
        genome.active[slot] &= maximum(genome.input[slot], genome.transmitter[slot]) < genome.output[slot]


@checked_call
def paper_mutation(
    network: Species, rate_exponent: Positive = 6.0, add: Chance = 0.25, remove: Chance = 0.26, noise: Positive = 0.2
) -> Mutation:
    """The paper's section 2.3: every gene mutates at a rate R ** 6, then connections are added and removed."""
    settings = _Paper(limits_of(network), rate_exponent, add, remove, noise)
    return Mutation(empty_genome, network, _add_and_remove, settings, inherit=_with_errors)


class Edits(Frequencies):
    """`duplicate` copies a connection and changes its input, transmitter or output."""

    weight: Frequency = 15
    bias: Frequency = 8
    function: Frequency = 2
    rewire: Frequency = 22
    add: Frequency = 25
    duplicate: Frequency = 12
    delete: Frequency = 16


WEIGHT, BIAS, FUNCTION, REWIRE, ADD, DUPLICATE, DELETE = range(len(Edits.model_fields))


class _Small(NamedTuple):
    limits: Limits
    edits: tuple[float, ...]
    round_values: float
    swap: float
    noise: float


def _source(dice: Any, numbering: Numbering, limit: int) -> int:
    neuron = numbering.first_cue - 1 + below(dice, limit - numbering.first_cue + 1)
    return where(neuron < numbering.first_cue, numbering.always_on, neuron)


def _rewire(dice: Any, genome: Any, slot: int, end: int, limits: Limits) -> None:
    numbering = limits.numbering
    if end == 0:
        lowest = maximum(maximum(genome.input[slot], genome.transmitter[slot]) + 1, numbering.first_hidden)
        genome.output[slot] = lowest + below(dice, numbering.neurons - lowest)
    elif end == 1:
        genome.input[slot] = _source(dice, numbering, genome.output[slot])
    elif end == 2:
        genome.transmitter[slot] = _or_none(dice, _source(dice, numbering, genome.output[slot]), limits.transmitters)
    else:
        genome.modulator[slot] = _or_none(dice, _source(dice, numbering, numbering.neurons), limits.learns)


def _small_edit(dice: Any, genome: Any, settings: _Small, flags: Any) -> None:
    kind, neuron = weighted(dice, settings.edits), below(dice, len(genome.bias))
    old = any_slot(dice, genome, True)
    slot = any_slot(dice, genome, False) if kind in (ADD, DUPLICATE) else old
    if kind == BIAS:
        genome.bias[neuron] = varied(dice, genome.bias[neuron], new_value(dice, settings.round_values), settings.noise)
    elif kind == FUNCTION:
        genome.is_step[neuron] = not genome.is_step[neuron]
    elif slot < 0 or (old < 0 and kind != ADD):
        return
    elif kind == WEIGHT:
        genome.weight[slot] = varied(dice, genome.weight[slot], new_value(dice, settings.round_values), settings.noise)
    elif kind == DELETE:
        genome.active[slot] = False
    else:
        if kind == ADD:
            connect(genome, slot, 0, 0, NONE, NONE, new_value(dice, settings.round_values))
        elif kind == DUPLICATE:
            ends = (genome.input[old], genome.output[old], genome.transmitter[old], genome.modulator[old])
            connect(genome, slot, *ends, genome.weight[old])
        # Rewiring redraws one of the four ends, copying one of the first three, and adding all of them.
        first = 0 if kind == ADD else below(dice, 4 if kind == REWIRE else 3)
        for end in range(first, 4 if kind == ADD else first + 1):
            _rewire(dice, genome, slot, end, settings.limits)


def swap_hidden(dice: Any, genome: Any, settings: Any, flags: Any) -> None:
    """Swaps a hidden neuron with the next, unless it feeds that one."""
    numbering = settings.limits.numbering
    hidden = numbering.first_output - numbering.first_hidden
    if hidden < 2 or not coin(dice, settings.swap):
        return
    index = below(dice, hidden - 1)
    first, feeds = numbering.first_hidden + index, False
    for slot in range(len(genome.active)):
        reads = (genome.input[slot] == first) | (genome.transmitter[slot] == first)
        feeds |= genome.active[slot] & (genome.output[slot] == first + 1) & reads
    if feeds:
        return
    genome.bias[index], genome.bias[index + 1] = genome.bias[index + 1], genome.bias[index]
    genome.is_step[index], genome.is_step[index + 1] = genome.is_step[index + 1], genome.is_step[index]
    for ends in (genome.input, genome.output, genome.transmitter, genome.modulator):
        for slot in range(len(ends)):
            ends[slot] += as_int(ends[slot] == first) - as_int(ends[slot] == first + 1)


@checked_call
def small_edits(
    network: Species,
    edits: Edits = Edits(),
    again: Chance = 0.5,
    round_values: Share = 0.4,
    swap: Share = 0.3,
    noise: Positive = 0.2,
) -> Mutation:
    """One edit, and another while a coin succeeds. Edits stay in order and avoid inputs that a learner never sees.

    Args:
        again: the chance of a further edit.
        round_values: the share of new values taken from -1, -0.5, 0, 0.5 and 1.
        swap: the chance of also swapping two independent hidden neighbours. That is neutral, but opens new wirings.
    """
    settings = _Small(limits_of(network), edits.in_order, round_values, swap, noise)
    return Mutation(empty_genome, network, _small_edit, settings, again, swap_hidden)
