"""The model's equations, elementwise. Both schedules compute with these and nothing else."""

from typing import Any, NamedTuple

from evorep.kernels.language import as_float, as_int, clip, first_highest, multiply_add, where
from evorep.maze.task.episode import Observation


def sense(seen: Observation) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The edge centres of the wall's grid, and the five single inputs."""
    walls, noise = seen.walls, as_float(seen.noise)
    return (
        (as_float(walls[0]), as_float(walls[1]), as_float(walls[2]), as_float(walls[3])),
        (as_float(seen.at_start), as_float(seen.at_goal), as_float(seen.is_exploiting), 0 * noise + 1, noise),
    )


class Bearing(NamedTuple):
    """The paper's nt-B, where the network has to move it: the offset from a grid's centre, and in which phase."""

    row: Any
    column: Any
    is_exploiting: Any


def in_phase(bearing: Bearing, is_exploiting: Any) -> Bearing:
    """Each phase begins with no offset."""
    goes_on = bearing.is_exploiting == is_exploiting
    return Bearing(where(goes_on, bearing.row, 0), where(goes_on, bearing.column, 0), is_exploiting)


def shifted(bearing: Bearing, reach: int, outputs: Any) -> Bearing:
    """One cell toward the highest of four outputs, unless they are all equal."""
    way = first_highest(outputs, 4)
    moves = (outputs[0] != outputs[1]) | (outputs[1] != outputs[2]) | (outputs[2] != outputs[3])
    row = bearing.row + as_int(moves & (way == 2)) - as_int(moves & (way == 0))
    column = bearing.column + as_int(moves & (way == 1)) - as_int(moves & (way == 3))
    return Bearing(clip(row, -reach, reach), clip(column, -reach, reach), bearing.is_exploiting)


def transmit(weight: Any, efficacy: Any, pre: Any) -> Any:
    return weight * efficacy * pre


def learn(efficacy: Any, rate: Any, pre: Any, post: Any, pre_modulation: Any, post_modulation: Any) -> Any:
    """A factor that the rule leaves out is given as 1."""
    return clip(efficacy + rate * pre * post * pre_modulation * post_modulation, 0, 1)


def activate(total: Any) -> Any:
    return clip(total, -1, 1)


def passage(weight: Any, efficacy: Any) -> Any:
    """The share of a neighbour's activation that a local connection passes on."""
    return weight / 4 * efficacy


def spread(total: Any, share: Any, activation: Any) -> Any:
    """A sub-step adds this to the drive for the cell itself and for each neighbour, and then activates."""
    return multiply_add(share, activation, total)


def compounded(retention: Any, sub_steps: int) -> tuple[Any, Any]:
    """The factors of the old activation and of the drive, after all sub-steps of a grid with no local connection.

    Those sub-steps are monotone, so clipping can wait till last.
    """
    power, series, digit = retention, as_float(1), 1
    while 2 * digit <= sub_steps:
        digit *= 2
    while digit > 1:
        digit >>= 1
        power, series = power * power, series + series * power
        if sub_steps & digit:
            power, series = power * retention, series + power
    return power, series
