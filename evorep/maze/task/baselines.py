"""Policies without a map, and the oracle, to set evolved networks against. None walks into a wall."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evorep.kernels import remembered
from evorep.kernels.dice import Dice
from evorep.maze.scoring import by_condition, play
from evorep.maze.task.episode import Observation, State
from evorep.maze.task.rules import Task
from evorep.maze.task.world import DIRECTIONS, Floorplan, distances, only

RANDOM, LEFT_HAND, RIGHT_HAND, GREEDY, GREEDY_ONWARD, SHORT, MEDIUM, LONG, SHORTEST = range(9)

# The rule before arriving at the blockage, and the rule after. Greedy ones are told where the goal is.
POLICIES = {
    "random_never_reversing": (RANDOM, RANDOM),
    "left_hand_on_the_wall": (LEFT_HAND, LEFT_HAND),
    "right_hand_on_the_wall": (RIGHT_HAND, RIGHT_HAND),
    "greedy": (GREEDY, GREEDY),
    "greedy_never_reversing": (GREEDY_ONWARD, GREEDY_ONWARD),
    "short_route_only": (SHORT, SHORT),
    "short_route_then_random": (SHORT, RANDOM),
    "short_route_then_greedy": (SHORT, GREEDY_ONWARD),
    "short_route_then_medium": (SHORT, MEDIUM),
    "short_route_then_long": (SHORT, LONG),
    "oracle": (SHORT, SHORTEST),
}
NO_HEADING = 4


def _act(world: int, rules: Array, maps: Array, heading: Array, seen: Observation, state: State) -> tuple[Array, Array]:
    """Takes the open direction that the rule in force finds cheapest."""
    way, (dy, dx) = jnp.arange(4), np.transpose(DIRECTIONS)
    row, column = state.cell // world + dy, state.cell % world + dx
    away = (row - state.layout.goal // world) ** 2 + (column - state.layout.goal % world) ** 2
    reverses = jnp.where(way == heading ^ 2, 10_000, 0)
    ahead = jnp.clip(row * world + column, 0, world**2 - 1)
    by_chance = Dice(jax.random.wrap_key_data(state.layout.seed, impl="threefry2x32")).fork(state.time).uniform((4,))
    costs = (
        *(
            by_chance + reverses.astype(jnp.float32),
            (way - heading + 1) % 4,
            (heading + 1 - way) % 4,
            away,
            away + reverses,
        ),
        *maps[:, ahead],
        state.layout.remaining[world**2 + ahead],
    )
    cost = jnp.stack([x.astype(jnp.float32) for x in costs])[rules[state.has_arrived.astype(jnp.int32)]]
    move = jnp.where(seen.walls, jnp.inf, cost).argmin().astype(jnp.int32)
    return move, move


@remembered("task")
def _success(key: Array, mazes: Floorplan, conditions: Array, task: Task) -> Array:
    episodes = task.begin(key, mazes, conditions)

    def maps_of(maze: Floorplan) -> Array:
        closed = jnp.concatenate([jnp.array([-1]), maze.sites])
        return jax.vmap(lambda site: distances(maze.open & ~only(task.world, site), maze.goal).ravel())(closed)

    def one_episode(rules: Array, maps: Array, state: State) -> Array:
        return play(task, jnp.int32(NO_HEADING), partial(_act, task.world, rules, maps), state).success

    maps = jax.vmap(maps_of)(mazes)
    success = jax.lax.map(
        lambda rules: jax.vmap(partial(one_episode, rules))(maps, episodes), np.array(list(POLICIES.values()))
    )
    return by_condition(success, episodes.layout.condition)


def baseline_success(key: Array, mazes: Floorplan, conditions: Array, task: Task = Task()) -> dict[str, Array]:
    """Each policy's success in the three conditions, over an episode in each maze. They have no use for exploring."""
    return dict(
        zip(POLICIES, _success(key, mazes, conditions, task.model_copy(update={"exploration_steps": 0})), strict=True)
    )
