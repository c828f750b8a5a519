"""Builds a genome that counts its way through a round: python experiments/counting_witness.py GENOME.json

It keeps each bit, which bits this round has confirmed, and whether the flip has shown. Once three bits are confirmed
with no flip, the fourth must have flipped. The script scores it on the paper's tables, and writes the one for paper2.
"""

import sys

import jax
import numpy as np
from scipy.optimize import linprog

from evorep import repeat, social
from evorep.plastic.genome import NONE, empty_genome
from evorep.social.network import ROLE_PREDICTOR as ON

NETWORK = social.Network()
ENVIRONMENT, ACTION, HIDDEN = NETWORK.first_environment, NETWORK.first_action, NETWORK.first_hidden
KEPT, REVEALED, CONFIRMED, GUESS = (HIDDEN + first + np.arange(4) for first in (0, 4, 12, 17))
LAST_STEP, COUNTER, RESET, FLIP_SEEN, ONE_LEFT = HIDDEN + np.array([8, 9, 10, 11, 16])
SIGNS = 2 * (np.arange(16)[:, None] >> np.arange(4) & 1) - 1


def read_out(column):
    """The smallest weights, from the four guesses and a constant, with which the right action leads in every state."""
    inputs, actions = np.c_[SIGNS, np.ones(16)], np.eye(4)
    leads = [
        np.outer(inputs[state], actions[right] - actions[other]).ravel()
        for state, right in enumerate(column)
        for other in {0, 1, 2, 3} - {right}
    ]
    parts = linprog(np.ones(40), np.c_[np.negative(leads), leads], -np.ones(len(leads))).x
    weights = (parts[:20] - parts[20:]).reshape(5, 4).round(6)
    return weights / 2 ** np.ceil(np.log2(np.abs(weights).max()))


def counting_genome(table):
    genome, links = empty_genome(NETWORK), []

    def link(pre, post, weight, gate=NONE, modulator=NONE):
        """A weight past 1 takes several connections."""
        parts = int(np.ceil(abs(weight)))
        links.extend((pre, post, gate, modulator, weight / parts) for _ in range(parts))

    def step_neuron(neuron, bias):
        genome.bias[neuron - HIDDEN], genome.is_step[neuron - HIDDEN] = bias, True

    # This weight climbs by 1/16 a step, turns its neuron on at the sixth, and is then knocked back to -1.
    link(ON, LAST_STEP, -1, modulator=COUNTER)
    link(LAST_STEP, COUNTER, -1)
    step_neuron(LAST_STEP, 1 - 4.5 / 16)
    genome.bias[COUNTER - HIDDEN] = 1 / 32
    for action in range(4):
        link(LAST_STEP, RESET, 1, ACTION + action)
    # A latch is its own modulator, so its weight follows wherever the learning pass pushes it.
    for latch, knock in ((FLIP_SEEN, -6), *((flag, -4) for flag in CONFIRMED)):
        link(ON, latch, -1, modulator=latch)
        link(RESET, latch, knock)
    step_neuron(ONE_LEFT, -0.75)
    link(FLIP_SEEN, ONE_LEFT, -0.5)
    for bit, (kept, revealed, confirmed, guess) in enumerate(zip(KEPT, REVEALED, CONFIRMED, GUESS, strict=True)):
        link(ON, kept, 1, modulator=revealed)
        for environment, action in np.ndindex(6, 4):
            if len(signs := {*SIGNS[table[:, environment] == action, bit]}) == 1:
                link(ENVIRONMENT + environment, revealed, signs.pop(), ACTION + action)
        for post, weight, gate in (
            *((confirmed, 4, revealed), (confirmed, -2, NONE)),  # twice the size of what is revealed
            *((FLIP_SEEN, 2, revealed), (FLIP_SEEN, -2, kept)),  # 2 if it is against what is kept
        ):
            link(revealed, post, weight, gate)
        link(confirmed, ONE_LEFT, 0.25)
        for weight, gate in ((1, NONE), (-2, ONE_LEFT), (2, confirmed)):
            link(kept, guess, weight, gate)
    for environment in range(6):
        for (source, action), weight in np.ndenumerate(read_out(table[:, environment])):
            link([*GUESS, ON][source], NETWORK.first_output + action, weight, ENVIRONMENT + environment)
    genes = (genome.active, genome.input, genome.output, genome.transmitter, genome.modulator, genome.weight)
    for gene, values in zip(genes, ([True] * len(links), *zip(*links, strict=True)), strict=True):
        gene[: len(links)] = values
    return genome


for index in range(5):
    partner = social.paper_partner(index)
    built = counting_genome(partner)
    scores = social.evaluate(jax.random.key(0), repeat(built, 1), partner, lifetimes=256)
    print(f"paper{index}: performance {scores.performance[0]:.4f} with {scores.connections[0]} connections")
    if index == 2:
        social.save(sys.argv[1], social.Specimen(NETWORK, built, partner))
