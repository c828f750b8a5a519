"""Random Tolman mazes: three routes, two blockage sites and no dead ends."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evorep import loops, xla
from evorep.batching import looped, take
from evorep.dice import Dice
from evorep.maze.task import Task
from evorep.maze.world import DIRECTIONS, SPLITS, Mazes, Split, splits_when_turned, turned
from evorep.settings import InputError
from evorep.threads import on_cpu

# A site plan has a border two cells wide. The short route's cells hold their place along it, counted from 1.
BORDER, CLOSED, DETOUR = -1, 0, 10_000
DETOUR_TRIES = 10
CHUNK = 256


class _Walk(NamedTuple):
    plan: Array
    head: Array
    dug: Array
    joins: Array  # the place on the short route that it has reached, or -1
    is_stuck: Array


def _dig(dice: Dice, side: int, plan: Array, head: Array, targets: tuple[Array, Array], limit: Array) -> _Walk:
    """Digs the short route (with no targets) for `limit` cells, or a detour until it touches a target place."""
    steps = np.array([dy * side + dx for dy, dx in DIRECTIONS], np.int32)
    onward = np.array([[step + other for other in steps if other != -step] for step in steps])
    is_detour = targets[1] >= targets[0]

    def dig_one(walk: _Walk) -> _Walk:
        around = jnp.maximum(walk.plan[walk.head + onward], CLOSED)
        touches, place = (around > CLOSED).sum(1), around.sum(1, dtype=jnp.int32) - 1
        completes = (touches == 1) & (place >= targets[0]) & (place <= targets[1])
        allowed = (walk.plan[walk.head + steps] == CLOSED) & ((touches == 0) | completes)
        choice = dice.fork(walk.dug).among(allowed)
        head, is_stuck = walk.head + xla.get(jnp.asarray(steps), choice), ~allowed.any()
        plan = xla.put(walk.plan, head, jnp.where(is_detour, DETOUR, walk.dug + 2))
        return _Walk(plan, head, walk.dug + 1, jnp.where(is_stuck, -1, xla.get(place, choice)), is_stuck)

    start = _Walk(plan, head, jnp.int32(0), jnp.int32(-1), jnp.bool(False))
    return loops.while_loop(lambda walk: ~walk.is_stuck & (walk.joins < 0) & (walk.dug < limit), dig_one, start)


def _attempt(task: Task, dice: Dice) -> tuple[Array, tuple[Array, Array, Array]]:
    """Whether it succeeded, with the plan, the short route's length and the places of the two sites on it."""
    world, side = task.world, task.world + 4
    shortest, longest = task.route_lengths
    length = shortest + dice.below(longest - shortest + 1)
    start = (2 + dice.below(world)) * side + 2 + dice.below(world)
    blank = np.pad(np.full((world, world), CLOSED, np.int32), 2, constant_values=BORDER).ravel()
    route = _dig(dice, side, xla.put(jnp.asarray(blank), start, 1), start, (jnp.int32(1), jnp.int32(0)), length)

    def cell_at(place: Array) -> Array:
        return jnp.where(route.plan == place + 1, jnp.arange(side * side, dtype=jnp.int32), 0).max()

    def detour(
        plan: Array, wanted: Array, last_fork: Array, first_join: Array, last_join: Array, least_extra: Array
    ) -> tuple[Array, ...]:
        """Returns the plan, where the detour forks and joins, and by how much it is longer, or 0 on failure."""

        def one_try(carry: tuple[Array, ...]) -> tuple[Array, ...]:
            fork_dice = dice.fork(carry[-1])
            fork = fork_dice.below(last_fork + 1)
            targets = (jnp.maximum(fork + 3, first_join), last_join)
            walk = _dig(fork_dice, side, plan, cell_at(fork), targets, jnp.int32(side * side))
            extra = walk.dug + 1 - (walk.joins - fork)
            return (
                walk.plan,
                fork,
                walk.joins,
                jnp.where((walk.joins >= 0) & (extra >= least_extra), extra, 0),
                carry[-1] + 1,
            )

        start = (plan, *[jnp.int32(0)] * 4)
        return loops.while_loop(lambda carry: wanted & (carry[3] == 0) & (carry[4] < DETOUR_TRIES), one_try, start)[:4]

    plan, fork, join, extra = detour(route.plan, ~route.is_stuck, length - 6, jnp.int32(0), length - 3, jnp.int32(1))
    plan, _, last_join, last_extra = detour(plan, extra > 0, fork, join + 3, length, extra + 1)
    places = jnp.stack([fork + 2 + dice.below(join - fork - 2), join + 2 + dice.below(last_join - join - 2)])
    return last_extra > 0, (plan, length, places)


def _one_maze(task: Task, key: Array, split: Array) -> Mazes:
    dice, world, side = Dice(key), task.world, task.world + 4

    def is_open(plan: Array) -> Array:
        return plan.reshape(side, side)[2:-2, 2:-2] > CLOSED

    def again(carry: tuple[Array, Array, tuple]) -> tuple[Array, Array, tuple]:
        succeeded, built = _attempt(task, dice.fork(carry[0]))
        # A layout that fits no split as it lies may fit when turned, which saves most of the attempts.
        fits = lax.cond(succeeded, lambda: splits_when_turned(is_open(built[0])) == split, lambda: jnp.zeros(8, bool))
        return carry[0] + 1, fits, built

    nothing = (jnp.zeros(side * side, jnp.int32), jnp.int32(0), jnp.zeros(2, jnp.int32))
    _, fits, (plan, length, places) = loops.while_loop(
        lambda x: ~x[1].any(), again, (jnp.int32(0), jnp.zeros(8, bool), nothing)
    )
    inside = plan.reshape(side, side)[2:-2, 2:-2].ravel()

    def cell_at(place: Array) -> Array:
        return jnp.where(inside == place + 1, jnp.arange(world * world, dtype=jnp.int32), 0).max()

    ends = (cell_at(jnp.int32(0)), cell_at(length), jax.vmap(cell_at)(places), jax.vmap(cell_at)(places - 1))
    return turned(Mazes(is_open(plan), *ends), dice.among(fits))


@partial(jax.jit, static_argnames="task")
def _chunk(key: Array, index: Array, split: Array, task: Task) -> Mazes:
    keys = jax.random.split(jax.random.fold_in(key, index), CHUNK)
    return jax.vmap(looped(partial(_one_maze, task)), (0, None))(keys, split)


def generate(key: Array, count: int, task: Task = Task(), split: Split = "training") -> Mazes:
    """A pool of mazes, as NumPy arrays. It takes about a hundred attempts to make one, so make a pool once.

    Wall layouts fall into three disjoint splits. This runs on the CPU wherever the rest does, and not under `jit`.
    """
    if split not in SPLITS or count < 1:
        raise InputError(f"generate takes a positive count and a split out of {SPLITS}, not {count} and {split!r}")
    shape = Task(world=task.world, shortest_route=task.route_lengths[0], longest_route=task.route_lengths[1])
    with on_cpu():
        key = jax.device_put(key, jax.default_device.value)
        chunks = [_chunk(key, np.int32(x), np.int32(SPLITS.index(split)), shape) for x in range(-(-count // CHUNK))]
    return take(jax.tree.map(lambda *parts: np.concatenate(parts), *chunks), slice(count))
