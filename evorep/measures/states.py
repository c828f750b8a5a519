"""Any agent's state as a vector of float32, and back."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from evorep.core.contract import is_key


def as_vector(state: Any) -> Float[Array, "parts"]:
    """Random keys are left out. An agent with no other state gets a single zero."""
    parts = [jnp.ravel(leaf).astype(jnp.float32) for leaf in jax.tree.leaves(state) if not is_key(leaf)]
    return jnp.concatenate(parts) if sum(map(len, parts)) else jnp.zeros(1, jnp.float32)


def from_vector(vector: Float[Array, "parts"], like: Any) -> Any:
    """A state with the types and random keys of the one that it is `like`. Whole numbers and flags are rounded."""
    (leaves, tree), start = jax.tree.flatten(like), 0
    for place, leaf in enumerate(leaves):
        if not is_key(leaf):
            dtype, values = jnp.result_type(leaf), vector[start : start + jnp.size(leaf)].reshape(jnp.shape(leaf))
            rounded = values > 0.5 if dtype == jnp.bool else jnp.round(values)
            leaves[place] = (values if jnp.issubdtype(dtype, jnp.floating) else rounded).astype(dtype)
            start += values.size
    return jax.tree.unflatten(tree, leaves)
