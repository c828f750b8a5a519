"""The tuned schedule's memory layout: grids as planes of one flat array, with 16 mazes in the vector lanes.

A plane's rows are one cell wider than the world, and planes are a row and a cell apart. Those gaps stay zero, so a
neighbour is a fixed distance away and the edges need no test. Small grids lie around cell (1, 1).
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evorep import loops, xla
from evorep.maze.world import DIRECTIONS

LANES = 16
WINDOW = 9 * LANES


@dataclass(frozen=True)
class Canvas:
    world: int

    @property
    def stride(self) -> int:
        return self.world + 1

    @property
    def span(self) -> int:
        return self.world * self.stride * LANES

    @property
    def margin(self) -> int:
        return (self.stride + 1) * LANES

    @property
    def home(self) -> int:
        return self.stride + 1

    @property
    def steps(self) -> np.ndarray:
        """The distances to the four neighbours."""
        return np.array([(dy * self.stride + dx) * LANES for dy, dx in DIRECTIONS], np.int32)

    def start(self, plane: Array | int) -> Array | int:
        return self.margin + plane * (self.span + self.margin)

    def read(self, memory: Array, plane: Array | int, shift: Array | int = 0) -> Array:
        return xla.read(memory, self.start(plane) + shift, self.span)

    def write(self, memory: Array, plane: Array | int, values: Array) -> Array:
        return xla.write(memory, self.start(plane), values)

    def footprints(self) -> np.ndarray:
        """A plane for each size of grid, with 1 in the cells that such a grid covers."""
        cells = np.zeros((3, self.world, self.stride, LANES), np.float32)
        cells[0, 1, 1] = cells[1, :3, :3] = cells[2, :, : self.world] = 1
        return cells.reshape(3, -1)

    def window(self, memory: Array, plane: Array | int, focus: Array, size: Array | int = 3) -> Array:
        """The nine cells around each lane's focus. A single neuron fills its window."""
        around = np.array([(dy * self.stride + dx) * LANES for dy in (-1, 0, 1) for dx in (-1, 0, 1)], np.int32)
        centres = self.start(plane) + focus * LANES + jnp.arange(LANES, dtype=jnp.int32)
        places = (centres[None] + (around * (size > 1))[:, None]).astype(jnp.uint32)
        return memory.at[places].get(mode="promise_in_bounds").reshape(WINDOW)

    def put_window(
        self, cells: Array, first_cell: Array | int, focus: Array, window: Array, lanes: Array | int
    ) -> Array:
        """Writes each lane's window around its focus, in memory seen as (cells, lanes)."""
        neurons = window.reshape(9, LANES)

        def one_lane(lane: Array, cells: Array) -> Array:
            corner = (first_cell + xla.get(focus, lane) - self.stride - 1).astype(jnp.uint32)
            for row in range(3):
                values = lax.dynamic_slice(neurons, (jnp.uint32(3 * row), lane), (3, 1))
                cells = lax.dynamic_update_slice(cells, values, (corner + row * self.stride, lane))
            return cells

        return loops.fori_loop(jnp.uint32(0), jnp.asarray(lanes, jnp.uint32), one_lane, cells)
