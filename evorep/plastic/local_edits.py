"""Edits that favour no circuit, but keep to the neurons in use, and bring new ones in with inputs of their own."""

from typing import Any, NamedTuple

from evorep.core.settings import Share, checked_call
from evorep.evolution.variation import Chance, Mutation
from evorep.kernels.dice import among, below, coin, weighted
from evorep.kernels.language import as_float, as_int, as_word, maximum, minimum, where
from evorep.plastic.genome import NONE, Numbering, Species, empty_genome
from evorep.plastic.mutation import (
    Frequencies,
    Frequency,
    Limits,
    Positive,
    any_slot,
    connect,
    limits_of,
    new_value,
    swap_hidden,
    varied,
)

LONGEST_CHAIN = 4
OUTPUT, INPUT, TRANSMITTER, MODULATOR = range(4)


class LocalEdits(Frequencies):
    """`add` draws a chain of connections at random, and `duplicate` copies one with errors."""

    weight: Frequency = 18
    bias: Frequency = 3
    function: Frequency = 0.5
    rewire: Frequency = 5
    add: Frequency = 30
    duplicate: Frequency = 32
    delete: Frequency = 13


WEIGHT, BIAS, FUNCTION, REWIRE, ADD, DUPLICATE, DELETE = range(len(LocalEdits.model_fields))


class _Local(NamedTuple):
    limits: Limits
    edits: tuple[float, ...]
    gated: float
    plastic: float
    hidden: float
    shared: float
    errors: float
    fresh: float
    deeper: float
    round_values: float
    swap: float
    noise: float


def _offer(genome: Any, numbering: Numbering, offered: Any) -> None:
    """Flags the outputs, the inputs that a learner sees, and the hidden neurons in use. The last flag is for none."""
    for neuron in range(len(offered)):
        is_seen = (neuron == numbering.always_on) | (neuron >= numbering.first_cue)
        offered[neuron] = is_seen & ((neuron < numbering.first_hidden) | (neuron >= numbering.first_output))
    for slot in range(len(genome.active)):
        if genome.active[slot]:
            for end in (genome.input[slot], genome.output[slot], genome.transmitter[slot], genome.modulator[slot]):
                offered[as_int(minimum(as_word(end), numbering.neurons))] = True


def _one_offered(dice: Any, settings: _Local, offered: Any, first: int, end: int) -> int:
    """A hidden neuron from `first` up to `end`, or else an input if `first` allows one, or else an output.

    Hidden neurons get a fixed share, or they would crowd the others out as they multiply.
    """
    numbering = settings.limits.numbering
    low, high = maximum(first, numbering.first_hidden), minimum(end, numbering.first_output)
    found = among(dice, offered[low:], maximum(high - low, 0), True)
    if found >= 0 and coin(dice, settings.hidden):
        return low + found
    if first < numbering.first_hidden:
        return among(dice, offered, numbering.first_hidden, True)
    lowest = maximum(first, numbering.first_output)
    return lowest + below(dice, end - lowest)


def _redraw(dice: Any, genome: Any, slot: int, end: int, settings: _Local, offered: Any) -> None:
    """The new end is another connection's, if that is `shared` and keeps the order, or else any neuron on offer."""
    (numbering, learns, has_gates), other = settings.limits, any_slot(dice, genome, True)
    shares, post = coin(dice, settings.shared), minimum(maximum(genome.output[slot], 1), numbering.neurons - 1)
    if end == OUTPUT:
        lowest = maximum(maximum(genome.input[slot], genome.transmitter[slot]) + 1, numbering.first_hidden)
        drawn = _one_offered(dice, settings, offered, minimum(lowest, numbering.neurons - 1), numbering.neurons)
        genome.output[slot] = where(shares & (genome.output[other] >= lowest), genome.output[other], drawn)
    elif end == INPUT:
        drawn = _one_offered(dice, settings, offered, 0, post)
        genome.input[slot] = where(shares & (genome.input[other] < post), genome.input[other], drawn)
    elif end == TRANSMITTER:
        drawn = where(coin(dice, settings.gated) & has_gates, _one_offered(dice, settings, offered, 0, post), NONE)
        genome.transmitter[slot] = where(shares & (genome.transmitter[other] < post), genome.transmitter[other], drawn)
    else:
        drawn = where(
            coin(dice, settings.plastic) & learns, _one_offered(dice, settings, offered, 0, numbering.neurons), NONE
        )
        genome.modulator[slot] = where(shares, genome.modulator[other], drawn)


def _any_into(dice: Any, genome: Any, neuron: int) -> int:
    chosen, found = -1, 0
    for slot in range(len(genome.active)):
        if genome.active[slot] & (genome.output[slot] == neuron):
            found += 1
            chosen = where(below(dice, found) == 0, slot, chosen)
    return chosen


def _link(dice: Any, genome: Any, slot: int, post: int, model: int, settings: _Local, offered: Any) -> None:
    """A connection into `post`, or anywhere if that is -1. It copies the one in slot `model`, if that is not -1."""
    numbering, weight = settings.limits.numbering, new_value(dice, settings.round_values)
    if model < 0:
        connect(genome, slot, numbering.always_on, where(post < 0, numbering.neurons - 1, post), NONE, NONE, weight)
    else:
        target, weight = (
            where(post < 0, genome.output[model], post),
            where(coin(dice, 0.5), genome.weight[model], weight),
        )
        connect(genome, slot, genome.input[model], target, genome.transmitter[model], genome.modulator[model], weight)
    for end in range(OUTPUT if post < 0 else INPUT, MODULATOR + 1):
        source = where(end == INPUT, genome.input[slot], where(end == TRANSMITTER, genome.transmitter[slot], NONE))
        if model < 0 or coin(dice, settings.errors) or source >= genome.output[slot]:
            _redraw(dice, genome, slot, end, settings, offered)


def _can_renew(numbering: Numbering, neuron: int, is_copy: bool) -> Any:
    """In a copy only hidden neurons can, since they have inputs to copy."""
    return as_float(where(is_copy, (neuron >= numbering.first_hidden) & (neuron < numbering.first_output), neuron >= 0))


def _add_chain(dice: Any, genome: Any, model: int, settings: _Local, offered: Any) -> None:
    """While a coin succeeds, one of the last connection's sources becomes a new neuron, which gets the next."""
    numbering, post = settings.limits.numbering, -1
    first = numbering.first_hidden
    for depth in range(LONGEST_CHAIN):
        slot = any_slot(dice, genome, False)
        if slot < 0:
            return
        _link(dice, genome, slot, post, model, settings, offered)
        old = (genome.input[slot], genome.transmitter[slot], genome.modulator[slot])
        chances = (
            _can_renew(numbering, old[0], model >= 0),
            _can_renew(numbering, old[1], model >= 0),
            _can_renew(numbering, old[2], model >= 0),
        )
        goes_on = coin(dice, where(depth == 0, settings.fresh, settings.deeper)) & (depth < LONGEST_CHAIN - 1)
        if not goes_on or chances[0] + chances[1] + chances[2] == 0:
            return
        which = weighted(dice, chances)
        end = numbering.first_output if which == 2 else minimum(genome.output[slot], numbering.first_output)
        new = among(dice, offered[first:], end - first, False)
        if new < 0:
            return
        genome.bias[new], genome.is_step[new], post = 0, False, first + new
        if model >= 0:
            genome.bias[new], genome.is_step[new] = genome.bias[old[which] - first], genome.is_step[old[which] - first]
            model = _any_into(dice, genome, old[which])
        offered[post] = True
        (genome.input, genome.transmitter, genome.modulator)[which][slot] = post


def _local_edit(dice: Any, genome: Any, settings: _Local, offered: Any) -> None:
    kind, slot, numbering = weighted(dice, settings.edits), any_slot(dice, genome, True), settings.limits.numbering
    _offer(genome, numbering, offered)
    neuron = _one_offered(dice, settings, offered, numbering.first_hidden, numbering.neurons) - numbering.first_hidden
    if kind == BIAS:
        genome.bias[neuron] = varied(dice, genome.bias[neuron], new_value(dice, settings.round_values), settings.noise)
    elif kind == FUNCTION:
        genome.is_step[neuron] = not genome.is_step[neuron]
    elif kind in (ADD, DUPLICATE):
        _add_chain(dice, genome, where(kind == ADD, -1, slot), settings, offered)
    elif slot >= 0 and kind == WEIGHT:
        genome.weight[slot] = varied(dice, genome.weight[slot], new_value(dice, settings.round_values), settings.noise)
    elif slot >= 0 and kind == DELETE:
        genome.active[slot] = False
    elif slot >= 0:
        _redraw(dice, genome, slot, below(dice, 4), settings, offered)


@checked_call
def local_edits(
    network: Species,
    edits: LocalEdits = LocalEdits(),
    again: Chance = 0.45,
    gated: Share = 0.7,
    plastic: Share = 0.2,
    hidden: Share = 0.45,
    shared: Share = 0.35,
    errors: Share = 0.3,
    fresh: Share = 0.45,
    deeper: Share = 0.8,
    round_values: Share = 0.4,
    swap: Share = 0.3,
    noise: Positive = 0.2,
) -> Mutation:
    """One edit, and another while a coin succeeds. No edit tells one kind of input or circuit from another.

    Args:
        again: the chance of a further edit.
        gated: the share of drawn transmitters that are not none.
        plastic: the same for modulators.
        hidden: the share of drawn ends that are hidden neurons.
        shared: the share of new ends that are taken from another connection, in place of being drawn.
        errors: the share of a duplicate's ends that are new.
        fresh: the chance that a new connection gets a new neuron as one of its sources, with a connection into that.
        deeper: the same for each further connection of such a chain, up to four.
        round_values: the share of new values taken from -1, -0.5, 0, 0.5 and 1.
        swap: the chance of also swapping two independent hidden neighbours.
    """
    shares = (gated, plastic, hidden, shared, errors, fresh, deeper, round_values, swap, noise)
    settings = _Local(limits_of(network), edits.in_order, *shares)
    return Mutation(empty_genome, network, _local_edit, settings, again, swap_hidden, network.neurons + 1)
