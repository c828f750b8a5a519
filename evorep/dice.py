"""Many small random draws from one JAX key.

A mutation makes dozens of separate draws. With `jax.random` each would compile and run a cipher of its own; here each
is a keyed integer hash of its position, which fuses into the code that uses it.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Shape = tuple[int, ...]


def _mix(word: Array) -> Array:
    """MurmurHash3's finaliser: a bijection in which every input bit reaches every output bit."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)


@jax.jit
def hashed(seed: Array, position: Array) -> Array:
    """The random word at a position in the stream of a two-word seed."""
    return _mix(_mix(position + seed[0]) ^ seed[1])


class Dice:
    """Hands out fresh numbers at each call. Use it within one trace, and `fork` it inside a loop's body."""

    def __init__(self, key: Array) -> None:
        words = jax.random.key_data(key)
        # Mixed, because a key made straight from a small seed is mostly zeros.
        first = _mix(words[0] ^ _mix(words[-1] + np.uint32(0x9E3779B9)))
        self._seed = jnp.stack([first, _mix(words[-1] ^ _mix(~first))])
        self._drawn = 0

    def fork(self, iteration: Array | int) -> "Dice":
        words = hashed(self.bits((2,)), jnp.asarray(iteration, jnp.uint32) * 2 + jnp.arange(2, dtype=jnp.uint32))
        return Dice(jax.random.wrap_key_data(words, impl="threefry2x32"))

    def bits(self, shape: Shape = ()) -> Array:
        start, self._drawn = self._drawn, self._drawn + math.prod(shape)
        return hashed(self._seed, jax.lax.iota(jnp.uint32, self._drawn - start).reshape(shape) + np.uint32(start))

    def uniform(self, shape: Shape = (), low: Any = 0.0, high: Any = 1.0) -> Array:
        """Uniform on the open interval, so that logarithms and inverses stay finite."""
        unit = ((self.bits(shape) >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23
        return low + (high - low) * unit

    def normal(self, shape: Shape = ()) -> Array:
        return math.sqrt(2) * jax.lax.erf_inv(self.uniform(shape, -1.0, 1.0))

    def coin(self, probability: Any, shape: Shape = ()) -> Array:
        return self.uniform(shape) < probability

    def below(self, limit: Any, shape: Shape = ()) -> Array:
        return jnp.minimum((self.uniform(shape) * limit).astype(jnp.int32), limit - 1)

    def successes(self, probability: float) -> Array:
        """How often a coin succeeds before it first fails."""
        if probability == 0:
            return jnp.int32(0)
        return (jnp.log(self.uniform()) / math.log(probability)).astype(jnp.int32)

    def weighted(self, weights: Array | Sequence[float]) -> Array:
        """An index, drawn in proportion to a short vector of weights."""
        bounds = jnp.cumsum(jnp.asarray(weights, jnp.float32))
        return (bounds < self.uniform() * bounds[-1]).sum(dtype=jnp.int32)

    def among(self, allowed: Array) -> Array:
        """The index of a random true entry; any index if there is none."""
        index_bits = np.uint32(2 ** len(allowed).bit_length() - 1)
        tickets = self.bits(allowed.shape) & ~index_bits | np.uint32(2**31)
        best = (jnp.where(allowed, tickets, 0) | jnp.arange(len(allowed), dtype=jnp.uint32)).max()
        return (best & index_bits).astype(jnp.int32)

    def permutations(self, shape: Shape) -> Array:
        """Random orders of the last axis, by ranking tickets: for short axes much faster than sorting."""
        index_bits = np.uint32(2 ** shape[-1].bit_length() - 1)
        tickets = self.bits(shape) & ~index_bits | jax.lax.broadcasted_iota(jnp.uint32, shape, len(shape) - 1)
        return (tickets[..., :, None] > tickets[..., None, :]).sum(-1, dtype=jnp.int32)
