"""The fast search's mutation, which grows a network from nothing by adding parts that arrive already wired in."""

from typing import Any, NamedTuple

from evorep.core.settings import InputError, Share, checked_call
from evorep.evolution.variation import Chance, Mutation
from evorep.kernels.dice import among, below, coin, weighted
from evorep.kernels.language import as_int, as_word, fill, minimum, where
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
    varied,
)


class Growth(Frequencies):
    """A `unit` is a plastic connection with two new neurons: one that shows its weight, and one that modulates it."""

    weight: Frequency = 25
    bias: Frequency = 3
    add: Frequency = 50
    delete: Frequency = 12
    unit: Frequency = 10


WEIGHT, BIAS, ADD, DELETE, UNIT = range(len(Growth.model_fields))


class _Wired(NamedTuple):
    limits: Limits
    edits: tuple[float, ...]
    gated: float
    round_values: float
    noise: float
    forks: float


def _one_of(dice: Any, first: int, end: int) -> int:
    return first + below(dice, end - first)


def _mark_in_use(genome: Any, numbering: Numbering, in_use: Any) -> None:
    """A flag for each hidden neuron that any connection touches. The last flag stands for all other neurons."""
    fill(in_use, 0, len(in_use), False)
    for slot in range(len(genome.active)):
        if genome.active[slot]:
            for end in (genome.input[slot], genome.output[slot], genome.transmitter[slot], genome.modulator[slot]):
                in_use[as_int(minimum(as_word(end - numbering.first_hidden), len(in_use) - 1))] = True


def _hidden_or(dice: Any, numbering: Numbering, in_use: Any, end: int, other: int) -> int:
    """Half the time a hidden neuron in use that lies before `end`."""
    found = among(dice, in_use, minimum(end, numbering.first_output) - numbering.first_hidden, True)
    return numbering.first_hidden + found if found >= 0 and coin(dice, 0.5) else other


def _add_connection(dice: Any, genome: Any, post: int, settings: _Wired, in_use: Any) -> None:
    numbering = settings.limits.numbering
    first, end = numbering.first_cue, numbering.first_hidden
    pre = _hidden_or(dice, numbering, in_use, post, _one_of(dice, first, end))
    if pre < numbering.first_feedback:  # inputs of one kind are one-hot, so only the other kind can gate them
        first = numbering.first_feedback
    elif pre < numbering.first_hidden:
        end = numbering.first_feedback
    gate = where(coin(dice, settings.gated) & settings.limits.transmitters, _one_of(dice, first, end), NONE)
    connect(genome, any_slot(dice, genome, False), pre, post, gate, NONE, new_value(dice, settings.round_values))


def _add_unit(dice: Any, genome: Any, settings: _Wired, in_use: Any) -> None:
    """The lowest free neuron shows the weight and the highest modulates it, so any modulator can read any weight."""
    numbering, has_gates = settings.limits.numbering, settings.limits.transmitters
    lowest, highest, room = len(in_use), -1, 0
    for index in range(len(in_use) - 1):
        if not in_use[index]:
            lowest, highest = minimum(lowest, index), index
    for slot in range(len(genome.active)):
        room += not genome.active[slot]
    if lowest >= highest or room < 3:
        return
    genome.bias[lowest] = genome.bias[highest] = 0
    genome.is_step[lowest] = genome.is_step[highest] = False
    shown, modulator = numbering.first_hidden + lowest, numbering.first_hidden + highest
    connect(genome, any_slot(dice, genome, False), numbering.always_on, shown, NONE, modulator, 0.0)

    cue, sign = _one_of(dice, numbering.first_cue, numbering.first_feedback), where(coin(dice, 0.5), 1.0, -1.0)
    gate = where(has_gates, _one_of(dice, numbering.first_feedback, numbering.first_hidden), NONE)
    connect(genome, any_slot(dice, genome, False), cue, modulator, gate, NONE, sign)

    output = _one_of(dice, numbering.first_output, numbering.neurons)
    gate = where(has_gates, _one_of(dice, numbering.first_cue, numbering.first_feedback), NONE)
    connect(genome, any_slot(dice, genome, False), shown, output, gate, NONE, new_value(dice, settings.round_values))


def _wired_edit(dice: Any, genome: Any, settings: _Wired, in_use: Any) -> None:
    kind, numbering = weighted(dice, settings.edits), settings.limits.numbering
    if kind in (WEIGHT, DELETE):
        slot = any_slot(dice, genome, True)
        if slot >= 0 and kind == DELETE:
            genome.active[slot] = False
        elif slot >= 0:
            genome.weight[slot] = varied(
                dice, genome.weight[slot], new_value(dice, settings.round_values), settings.noise
            )
        return
    _mark_in_use(genome, numbering, in_use)
    if kind == UNIT:
        _add_unit(dice, genome, settings, in_use)
        return
    post = _hidden_or(
        dice, numbering, in_use, numbering.neurons, _one_of(dice, numbering.first_output, numbering.neurons)
    )
    if kind == ADD:
        _add_connection(dice, genome, post, settings, in_use)
    else:
        index = post - numbering.first_hidden
        genome.bias[index] = varied(dice, genome.bias[index], new_value(dice, settings.round_values), settings.noise)


def _next_free(in_use: Any, first: int) -> int:
    while first < len(in_use) - 1 and in_use[first]:
        first += 1
    return first


def _move_down(genome: Any, numbering: Numbering, free: int, last: int) -> None:
    """Frees the last of a run of hidden neurons by moving each into the place before it, which keeps their order."""
    for index in range(free, last):
        genome.bias[index], genome.is_step[index] = genome.bias[index + 1], genome.is_step[index + 1]
    low, high = numbering.first_hidden + free, numbering.first_hidden + last
    for ends in (genome.input, genome.output, genome.transmitter, genome.modulator):
        for slot in range(len(ends)):
            ends[slot] -= as_int((ends[slot] > low) & (ends[slot] <= high))


def _any_cell(dice: Any, genome: Any, numbering: Numbering) -> int:
    """A plastic connection that one hidden neuron shows and a later one modulates, or -1."""
    chosen, found = -1, 0
    for slot in range(len(genome.active)):
        shown, modulator = genome.output[slot], genome.modulator[slot]
        if genome.active[slot] & (numbering.first_hidden <= shown) & (shown < modulator):
            found += modulator < numbering.first_output
            chosen = where((modulator < numbering.first_output) & (below(dice, found) == 0), slot, chosen)
    return chosen


def _fork(dice: Any, genome: Any, settings: _Wired, in_use: Any) -> None:
    """A cell gets a twin that learns while one random cue is on, and that outputs read in its place under another."""
    numbering, room = settings.limits.numbering, 0
    first, cell = numbering.first_hidden, _any_cell(dice, genome, numbering)
    _mark_in_use(genome, numbering, in_use)
    for slot in range(len(genome.active)):
        room += not genome.active[slot]
    if cell < 0 or room < 5:
        return
    shown, relay = genome.output[cell], genome.modulator[cell]
    twin = _next_free(in_use, shown - first)
    mixer, free = _next_free(in_use, twin + 1), relay - first
    while free > mixer and in_use[free]:
        free -= 1
    if free <= mixer:
        return
    _move_down(genome, numbering, free, relay - first)
    for index in (twin, mixer, relay - first):
        genome.bias[index], genome.is_step[index] = 0, False
    genome.bias[twin] = genome.bias[shown - first]
    twin, mixer = first + twin, first + mixer
    for slot in range(len(genome.active)):
        if (genome.input[slot] == shown) & (genome.output[slot] >= numbering.first_output):
            genome.input[slot] = mixer
    learns = _one_of(dice, numbering.first_cue, numbering.first_feedback)
    stands_in = _one_of(dice, numbering.first_cue, numbering.first_feedback)
    connect(genome, any_slot(dice, genome, False), relay - 1, relay, learns, NONE, 1.0)
    ends = (genome.input[cell], twin, genome.transmitter[cell], relay)
    connect(genome, any_slot(dice, genome, False), *ends, genome.weight[cell])
    connect(genome, any_slot(dice, genome, False), shown, mixer, NONE, NONE, 1.0)
    connect(genome, any_slot(dice, genome, False), shown, mixer, stands_in, NONE, -1.0)
    connect(genome, any_slot(dice, genome, False), twin, mixer, stands_in, NONE, 1.0)


def _wired_edit_or_fork(dice: Any, genome: Any, settings: _Wired, in_use: Any) -> None:
    if coin(dice, settings.forks):
        _fork(dice, genome, settings, in_use)
    else:
        _wired_edit(dice, genome, settings, in_use)


@checked_call
def wired_edits(
    network: Species,
    edits: Growth = Growth(),
    again: Chance = 0.5,
    gated: Share = 0.8,
    round_values: Share = 0.4,
    noise: Positive = 0.2,
    forks: Share = 0.0,
) -> Mutation:
    """One edit, and another while a coin succeeds. New connections join only neurons that are in use.

    Args:
        again: the chance of a further edit.
        gated: the share of added connections that have a transmitter.
        round_values: the share of new values taken from -1, -0.5, 0, 0.5 and 1.
        forks: the share of edits that give a memory cell a twin, for another context.
    """
    if not network.learns or network.hidden < 2:
        raise InputError(
            "wired edits need a learner with two hidden neurons; raise task.hidden or use search=small_edits"
        )
    if forks and not network.transmitters:
        raise InputError("forks are made of transmitters; set search.mutation.forks=0")
    settings = _Wired(limits_of(network), edits.in_order, gated, round_values, noise, forks)
    return Mutation(
        empty_genome, network, _wired_edit_or_fork if forks else _wired_edit, settings, again, flags=network.hidden + 1
    )
