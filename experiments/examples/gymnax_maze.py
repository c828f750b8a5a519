"""The maze behind gymnax's interface, played by an evolved network."""

from pathlib import Path

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

import evorep
from evorep import maze


@struct.dataclass
class MazeState(environment.EnvState):
    inner: maze.State


class TolmanMaze(environment.Environment):
    """Observations are the four walls, then the start, goal, phase and noise inputs, then the agent's cell."""

    def __init__(self, pool, task=maze.Task()):
        self.pool, self.task = jax.tree.map(jnp.asarray, pool), task

    @property
    def default_params(self):
        return environment.EnvParams(max_steps_in_episode=self.task.exploration + 2 * self.task.world**2)

    def reset_env(self, key, params):
        maze_key, condition_key, noise_key = jax.random.split(key, 3)
        one = evorep.take(self.pool, jax.random.randint(maze_key, (), 0, len(self.pool.start)))
        state, seen = self.task.reset(noise_key, one, jax.random.choice(condition_key, jnp.array([0, 0, 1, 2])))
        return jnp.hstack(seen), MazeState(0, state)

    def step_env(self, key, state, action, params):
        inner, seen, outcome = self.task.step(state.inner, action)
        return jnp.hstack(seen), MazeState(state.time + 1, inner), outcome.reward, outcome.done, {}

    def action_space(self, params=None):
        return spaces.Discrete(4)

    def observation_space(self, params=None):
        return spaces.Box(0, self.task.world**2, (9,))


key = jax.random.key(0)
env = TolmanMaze(maze.generate(key, 256))
agent = maze.as_agent(maze.load(Path(__file__).parents[2] / "tests/fixtures/maze-evolved.json").genome)


def step(carry):
    mind, vector, state, _, _ = carry
    mind, move = agent.step(
        mind, maze.Observation(vector[:4] > 0, *(vector[4:7] > 0), vector[7], vector[8].astype(int))
    )
    return mind, *env.step(key, state, move, env.default_params)[:4]


start = (agent.init(key), *env.reset(key, env.default_params), jnp.float32(0), jnp.bool(False))
print(f"reward {jax.lax.while_loop(lambda carry: ~carry[4], step, start)[3]:.0f}")
