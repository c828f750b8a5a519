"""What the input neurons show in each role. Neurons are the first axis."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from evorep.social.genome import FIRST_MENTAL, NONE, ROLE_ACTOR, ROLE_PREDICTOR, Network


def actor_inputs(network: Network) -> Float[np.ndarray, "inputs cells"]:
    """A0's inputs for each cell of its table, row by row."""
    cell = np.arange(network.mental_states * network.environments)
    mental_state, environment = np.divmod(cell, network.environments)
    inputs = np.zeros((network.first_hidden, len(cell)), np.float32)
    inputs[ROLE_ACTOR] = 1
    for bit in range(network.mental_bits):
        inputs[FIRST_MENTAL + 2 * bit + (mental_state >> bit & 1), cell] = 1
    inputs[network.first_environment + environment, cell] = 1
    return inputs


def predictor_inputs(
    network: Network, environment: Int[Array, "*lanes"], action: Int[Array, "*lanes"]
) -> Float[Array, "inputs 2 *lanes"]:
    """A1's inputs in its two passes: to predict, then to learn with the partner's action on.

    Both passes see the same weights, so a schedule runs them side by side.
    """
    neuron = jnp.arange(network.first_hidden).reshape(-1, 1, *[1] * environment.ndim)
    shown = jnp.stack([jnp.full_like(action, NONE), network.first_action + action])[None]
    is_on = (neuron == ROLE_PREDICTOR) | (neuron == network.first_environment + environment[None, None])
    return (is_on | (neuron == shown)).astype(jnp.float32)


def is_silent(network: Network, neuron: Array, role: int) -> Array:
    """Whether the neuron is an input that is never on in this role."""
    if role == ROLE_ACTOR:
        return (neuron == ROLE_PREDICTOR) | ((neuron >= network.first_action) & (neuron < network.first_hidden))
    return (neuron == ROLE_ACTOR) | ((neuron >= FIRST_MENTAL) & (neuron < network.first_environment))
