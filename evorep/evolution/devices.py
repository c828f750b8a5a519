"""Where a loop runs: on one device, batched over replicates, or with one population shared among several."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from evorep import xla
from evorep.batching import count, in_blocks, take
from evorep.evolution.loop import Loop, Score, State

AXIS = "population"


def _shared_among(devices: int, score: Score) -> Score:
    """Each device scores one run of neighbours, where clones are likeliest, and all learn every fitness."""

    def shared(genomes: Any, episodes: Any) -> Array:
        share = xla.get(in_blocks(genomes, -(-count(genomes) // devices)), lax.axis_index(AXIS))
        return lax.all_gather(score(share, episodes), AXIS, tiled=True)[: count(genomes)]

    return shared


class Placement:
    """A loop's functions, compiled for some devices. They take and give a list with one item for each replicate.

    States stay on the host between calls: a call lasts about a second, so the copies cost little.
    """

    def __init__(self, loop: Loop, devices: Sequence[Any], batch: int = 1) -> None:
        self.loop, self._batch = loop, batch
        self._home = next(device for device in devices if device.process_index == jax.process_index())
        self.start = self._placed(loop.start)
        self.measure = self._placed(loop.measure)
        self.review = self._placed(loop.review)
        is_shared = len(devices) > 1
        self.advance = self._sharded(devices) if is_shared else self._placed(xla.outermost_jit(loop.advance))

    def _placed(self, function: Callable[..., Any]) -> Callable[..., list[Any]]:
        def compiled(*arguments: Any) -> Any:
            with jax.default_device(self._home):  # part of what jit compiles for, and each thread has its own
                return (function if self._batch == 1 else jax.vmap(function))(*arguments)

        def call(*columns: Sequence[Any]) -> list[Any]:
            if self._batch == 1:
                return [jax.device_get(compiled(*jax.device_put([column[0] for column in columns], self._home)))]
            size = len(columns[0])
            full = [[*column, *[column[-1]] * (self._batch - size)] for column in columns]  # one shape, one compilation
            stacked = [jax.tree.map(lambda *leaves: np.stack(leaves), *column) for column in full]
            results = jax.device_get(compiled(*jax.device_put(stacked, self._home)))
            return [take(results, index) for index in range(size)]

        return call

    def _sharded(self, devices: Sequence[Any]) -> Callable[..., list[State]]:
        mesh, whole = Mesh(np.array(devices), (AXIS,)), PartitionSpec()
        advance = partial(self.loop.advance, spread=partial(_shared_among, len(devices)))
        compiled = xla.outermost_jit(
            jax.shard_map(advance, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)
        )

        def everywhere(leaf: Any) -> Array:
            return jax.make_array_from_process_local_data(NamedSharding(mesh, whole), np.asarray(leaf))

        def call(states: Sequence[State], untils: Sequence[Any]) -> list[State]:
            with jax.default_device(self._home):
                state = compiled(*jax.tree.map(everywhere, (states[0], untils[0])))
            return [jax.tree.map(lambda leaf: np.asarray(leaf.addressable_data(0)), state)]

        return call
