"""The CPU schedule: one genome at a time, in 16 mazes at once.

Most networks of a young population soon stand still or pace to and fro. Once their whole state repeats, the rest of
the exploration can only repeat it too, and is skipped.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from evorep import loops, xla
from evorep.maze import equations
from evorep.maze.canvas import LANES, WINDOW, Canvas
from evorep.maze.genome import FIRST_HIDDEN, Network
from evorep.maze.machine import Machine, Memory, activations, at_birth, differs
from evorep.maze.program import FIRST_PLASTIC, Program
from evorep.maze.task import Episodes, Observation, Result, Task

STRETCH = 4  # steps between looks for a repeat; it finds cycles of 1, 2 and 4

Moment = tuple[Memory, Episodes, Observation]


class _Snapshot(NamedTuple):
    """The memory as the last stretch left it. It is taken only if that stretch ended where it began."""

    grids: Array
    efficacies: Array
    windows: Array  # of the outputs alone, since the others are written before they are read
    is_taken: Array


def _caught_up(
    canvas: Canvas, copy: Array, memory: Array, first: Array | int, end: Array | int, is_wanted: Array
) -> tuple[Array, Array]:
    """The copy with a range of planes brought up to date, and whether they were so already."""
    first, end = jnp.int32(first), jnp.where(is_wanted, jnp.int32(end), jnp.int32(first))

    def is_alike(plane: Array) -> Array:
        return (plane < end) & ~differs(canvas.read(copy, plane), canvas.read(memory, plane), canvas.world)

    def update(plane: Array, copy: Array) -> Array:
        return canvas.write(copy, plane, canvas.read(memory, plane))

    stale = loops.while_loop(is_alike, lambda plane: plane + 1, first)
    return loops.fori_loop(stale, end, update, copy), stale == end


def play_block(task: Task, network: Network, program: Program, episodes: Episodes) -> Result:
    """Plays 16 episodes to their end."""
    canvas = Canvas(task.world)
    hidden = (activations(FIRST_HIDDEN), activations(network.nodes))
    outputs = slice(network.first_output * WINDOW, None)

    def step(moment: Moment) -> Moment:
        memory, states, seen = moment
        is_exploiting = seen.is_exploiting[0].astype(jnp.int32)
        memory = memory._replace(
            windows=xla.write(memory.windows, 0, lax.concatenate(jax.vmap(equations.sense)(seen), 0))
        )
        machine = Machine(canvas, task.settling, program, seen.cell + seen.cell // task.world)
        memory = machine.run(xla.get(program.length, is_exploiting), memory)
        output = xla.read(memory.windows, (network.first_output + is_exploiting) * WINDOW, WINDOW).reshape(9, LANES)
        return memory, *jax.vmap(task.step)(states, equations.decide(output))[:2]

    def stretch(carry: tuple[Moment, _Snapshot]) -> tuple[Moment, _Snapshot]:
        moment, last = carry
        cells, stop = moment[1].cell, moment[1].time[0] + STRETCH
        memory, states, seen = loops.while_loop(lambda now: (now[1].time[0] < stop) & ~now[1].done.all(), step, moment)
        spare = (task.exploration - 1 - stop) // STRETCH * STRETCH  # the last step moves the agent to the start
        is_back = (states.cell == cells).all() & (spare > 0) & ~program.reads_noise
        grids, same_grids = _caught_up(canvas, last.grids, memory.grids, *hidden, is_back)
        efficacies, same_efficacies = _caught_up(
            canvas, last.efficacies, memory.efficacies, FIRST_PLASTIC, program.planes, is_back
        )
        windows = memory.windows[outputs]
        repeats = is_back & last.is_taken & same_grids & same_efficacies & ~differs(windows, last.windows, 2)
        states = states._replace(time=states.time + repeats * spare)
        return (memory, states, seen), _Snapshot(grids, efficacies, windows, is_back)

    memory = at_birth(canvas, network, program)
    like = _Snapshot(memory.grids, memory.efficacies, memory.windows[outputs], jnp.bool(False))
    start = ((memory, episodes, jax.vmap(task.observe)(episodes)), jax.tree.map(jnp.zeros_like, like))
    return jax.vmap(task.result)(loops.while_loop(lambda carry: ~carry[0][1].done.all(), stretch, start)[0][1])
