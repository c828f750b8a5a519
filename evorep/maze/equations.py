"""The model's equations, elementwise. Both schedules compute with these and nothing else."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array

from evorep import xla
from evorep.maze.task import Observation

EDGE_CENTRES = (1, 5, 7, 3)  # north, east, south and west among the nine neurons of a 3x3 grid, row by row


def sense(seen: Observation) -> list[Array]:
    """The neurons of the six input grids, nine for each: a single neuron fills its window."""
    senses = (*seen.walls, seen.at_start, seen.at_goal, seen.is_exploiting, seen.noise)
    *walls, at_start, at_goal, phase, noise = (value.astype(jnp.float32) for value in senses)
    wall = [walls[EDGE_CENTRES.index(cell)] if cell in EDGE_CENTRES else jnp.zeros_like(noise) for cell in range(9)]
    return wall + [value for value in (at_start, at_goal, phase, jnp.ones_like(noise), noise) for _ in range(9)]


def transmit(weight: Array, efficacy: Array, pre: Array) -> Array:
    return weight * efficacy * pre


def learn(efficacy: Array, rate: Array, factors: Sequence[Array]) -> Array:
    """`factors` are the activations and modulations of the two ends, with 1 for those that the rule leaves out."""
    return xla.clip(efficacy + rate * factors[0] * factors[1] * factors[2] * factors[3], 0, 1)


def activate(total: Array) -> Array:
    return xla.clip(total, -1, 1)


def sub_step(drive: Array, reflexive: Array | None, local_weight: Array, from_neighbours: Array) -> Array:
    """`reflexive` is what that connection transmits, and `from_neighbours` the sum of efficacy times activation."""
    return activate((drive if reflexive is None else drive + reflexive) + local_weight / 4 * from_neighbours)


def settle_alone(activation: Array, drive: Array, retention: Array, sub_steps: int) -> Array:
    """All sub-steps of a grid with no local connection at once. They are monotone, so clipping can wait till last."""
    power, series = retention, jnp.ones_like(retention)
    for digit in bin(sub_steps)[3:]:
        power, series = power * power, series + series * power
        if digit == "1":
            power, series = power * retention, series + power
    return activate(power * activation + series * drive)


def decide(output: Array) -> Array:
    """The direction of the most active edge centre along the first axis; the first on a tie."""
    return xla.first_highest([output[cell] for cell in EDGE_CENTRES])
