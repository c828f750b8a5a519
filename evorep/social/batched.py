"""The plain schedule: whole-array operations that run anywhere, can be traced and can be differentiated."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from evorep import loops
from evorep.agent import Agent
from evorep.batching import repeat
from evorep.social import equations
from evorep.social.genome import NONE, Genome, Network, checked
from evorep.social.inputs import predictor_inputs
from evorep.social.pruning import is_plastic
from evorep.social.task import Episodes, Observation


class Trace(NamedTuple):
    """Every step of some episodes: activations in the prediction and the learning pass, and weights after it."""

    activations: Float[Array, "rounds environments neurons 2 episodes"]
    weights: Float[Array, "rounds environments connections episodes"]


def _at(activations: Array, neuron: Array) -> Array:
    """Reads neurons, and 1 for none: a connection without a transmitter is always on."""
    return jnp.where((neuron == NONE)[:, None, None], 1, activations[neuron])


def propagate(
    network: Network,
    genome: Genome,
    weights: Float[Array, "connections lanes"],
    inputs: Float[Array, "inputs passes lanes"],
) -> Float[Array, "neurons passes lanes"]:
    def fire(activations: Array, neuron: tuple[Array, ...]) -> tuple[Array, None]:
        index, bias, floor, top = neuron
        signal = equations.transmit(weights[:, None], activations[genome.input], _at(activations, genome.transmitter))
        total = bias + jnp.where((genome.active & (genome.output == index))[:, None, None], signal, 0).sum(0)
        return activations.at[index].set(equations.activate(total, floor, top)), None

    indices = jnp.arange(network.first_hidden, network.neurons)
    start = jnp.pad(inputs, ((0, network.computed), (0, 0), (0, 0)))
    return loops.scan(fire, start, (indices, genome.bias, *equations.activation_bounds(network, genome)))[0]


def interact(
    network: Network, genome: Genome, weights: Array, environment: Array, action: Array, is_learning: Array
) -> tuple[Array, Array]:
    """One step as A1, in each lane. Returns the new weights and both passes' activations."""
    activations = propagate(network, genome, weights, predictor_inputs(network, environment, action))
    ends = (genome.input, genome.output, genome.transmitter, genome.modulator)
    learned = equations.learn(equations.rule_of(network), weights, *(_at(activations, end)[:, 1] for end in ends))
    return jnp.where(is_plastic(genome)[:, None] & is_learning, learned, weights), activations


@partial(jax.jit, static_argnames="network")
def trace(genome: Genome, episodes: Episodes, network: Network = Network(), weights: Array | None = None) -> Trace:
    """Lives through the episodes, from the innate weights or from given ones of shape (episodes, connections)."""
    genome = checked(network, genome, 0)

    def live_round(weights: Array, this_round: tuple[Array, Array, Array]) -> tuple[Array, Trace]:
        def step(weights: Array, seen: tuple[Array, Array]) -> tuple[Array, Trace]:
            weights, activations = interact(network, genome, weights, *seen, this_round[2])
            return weights, Trace(activations, weights)

        return loops.scan(step, weights, this_round[:2])

    count, rounds, _ = episodes.action.shape
    script = (episodes.environment.transpose(1, 2, 0), episodes.action.transpose(1, 2, 0))
    start = repeat(genome.weight, count) if weights is None else weights
    return loops.scan(live_round, start.T, (*script, jnp.arange(rounds) < episodes.learning_rounds))[1]


def live(network: Network, genome: Genome, episodes: Episodes, weights: Array | None = None) -> tuple[Array, Array]:
    """Predictions as (episodes, rounds, environments), and weights as (episodes, rounds, connections)."""
    record = trace(genome, episodes, network, weights)
    return equations.decide(outputs(network, record)).transpose(2, 0, 1), record.weights[:, -1].transpose(2, 0, 1)


def outputs(network: Network, record: Trace) -> Float[Array, "actions rounds environments episodes"]:
    return record.activations[:, :, network.first_output :, 0].transpose(2, 0, 1, 3)


def as_agent(genome: Genome, network: Network = Network()) -> Agent:
    """The network behind the interface that any other predictor has. Its state is its weights."""
    genome = checked(network, genome, 0)

    def step(weights: Array, seen: Observation) -> tuple[Array, Array]:
        last = (seen.last_environment[None], seen.last_action[None], seen.last_action != NONE)
        weights, _ = interact(network, genome, weights, *last)
        inputs = predictor_inputs(network, seen.environment[None], jnp.zeros(1, jnp.int32))[:, :1]
        return weights, equations.decide(propagate(network, genome, weights, inputs)[network.first_output :, 0, 0])

    return Agent(lambda key: genome.weight[:, None], step)
