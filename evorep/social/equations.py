"""The paper's equations, elementwise. Both schedules compute with these and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from evorep import xla
from evorep.settings import InputError, imported
from evorep.social.genome import Genome, Network


@dataclass(frozen=True)
class Rule:
    term: Callable[[Array, Array, Array], Array]


def plasticity_rule(term: Callable[[Array, Array, Array], Array]) -> Rule:
    """Marks `term(weight, pre, post)` as a rule: a weight changes by it times the modulator, if the transmitter is on.

    `pre` and `post` are the activations of the connection's input and output. The function must be elementwise.
    """
    return Rule(term)


@plasticity_rule
def paper_rule(weight: Array, pre: Array, post: Array) -> Array:
    return 2 * pre


def rule_of(network: Network) -> Rule:
    rule = paper_rule if network.rule == "paper" else imported(network.rule, "rule")
    if not isinstance(rule, Rule):
        raise InputError(f"rule: {network.rule} is not marked with @evorep.social.plasticity_rule")
    return rule


def transmit(weight: Array, pre: Array, transmitter: Array) -> Array:
    return jnp.where(transmitter > 0, weight * pre, 0)


def activation_bounds(network: Network, genome: Genome) -> tuple[Array, Array]:
    """The bounds that make `activate` a step, a clipped linear or (for outputs) a linear function."""
    is_output = jnp.arange(network.computed) >= network.hidden
    top = jnp.where(is_output, jnp.inf, 1 - genome.is_step.astype(jnp.float32))
    return 0 - top, top


def activate(total: Array, floor: Array, top: Array) -> Array:
    return jnp.where(total > top, 1, jnp.where(total > floor, total, floor))


def learn(rule: Rule, weight: Array, pre: Array, post: Array, transmitter: Array, modulator: Array) -> Array:
    change = jnp.where(transmitter > 0, modulator * rule.term(weight, pre, post), 0)
    return xla.clip(weight + change.astype(weight.dtype), -1, 1)


def decide(outputs: Array) -> Array:
    """The highest output along the first axis, the first on a tie."""
    return xla.first_highest(outputs)
