"""The sizes of a social network, and its genes as padded tensors."""

from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from pydantic import Field

from evorep.batching import conformed
from evorep.settings import Settings

NONE = -1
ROLE_ACTOR, ROLE_PREDICTOR, FIRST_MENTAL = 0, 1, 2


class Sizes(Settings):
    """What a genome file must agree on with its task."""

    environments: Annotated[int, Field(ge=1, le=64, strict=True)] = 6
    mental_bits: Annotated[int, Field(ge=1, le=8, strict=True)] = 4
    actions: Annotated[int, Field(ge=2, le=32, strict=True)] = 4
    hidden: Annotated[int, Field(ge=0, le=1000, strict=True)] = 24
    connections: Annotated[int, Field(ge=1, le=20_000, strict=True)] = 200


class Network(Sizes):
    """The species: its sizes and plasticity rule. Neurons are numbered in the order of propagation.

    Attributes:
        rule: "paper", or the import path of a function marked with `plasticity_rule`.
        learns: False for the A0 stage's networks, which have no action inputs and no modulators.
        transmitters: False keeps founders and mutations from making any.
    """

    rule: str = "paper"
    learns: bool = True
    transmitters: bool = True

    @property
    def mental_states(self) -> int:
        return 2**self.mental_bits

    @property
    def first_environment(self) -> int:
        return FIRST_MENTAL + 2 * self.mental_bits

    @property
    def first_action(self) -> int:
        return self.first_environment + self.environments

    @property
    def first_hidden(self) -> int:
        return self.first_action + self.actions * self.learns

    @property
    def first_output(self) -> int:
        return self.first_hidden + self.hidden

    @property
    def neurons(self) -> int:
        return self.first_output + self.actions

    @property
    def computed(self) -> int:
        """How many neurons have genes: the hidden ones, then the outputs."""
        return self.hidden + self.actions


class Genome(NamedTuple):
    """One network's genes, or a batch's with leading axes. Slots that are not `active` are padding."""

    bias: Float[Array, "*batch computed"]
    is_step: Bool[Array, "*batch computed"]
    active: Bool[Array, "*batch connections"]
    input: Int[Array, "*batch connections"]
    output: Int[Array, "*batch connections"]
    transmitter: Int[Array, "*batch connections"]
    modulator: Int[Array, "*batch connections"]
    weight: Float[Array, "*batch connections"]


def empty_genome(network: Network) -> Genome:
    """A genome with no connections, as NumPy arrays that can be filled in."""
    slots = network.connections
    genes: list[Any] = [np.zeros(network.computed, np.float32), np.zeros(network.computed, bool), np.zeros(slots, bool)]
    genes += [np.full(slots, index, np.int32) for index in (0, network.neurons - 1, NONE, NONE)]
    return Genome._make([*genes, np.zeros(slots, np.float32)])


def checked(network: Network, genome: Genome, batch_axes: int) -> Genome:
    """The genome in the model's own types, or an error if its shapes are not the network's."""
    return conformed(genome, empty_genome(network), batch_axes)


def in_order(genome: Genome) -> Bool[Array, "*batch connections"]:
    return (genome.input < genome.output) & (genome.transmitter < genome.output)


def is_valid(genome: Genome, network: Network = Network()) -> Bool[Array, "*batch"]:
    """Whether all genes are in range. JAX clamps a bad index silently, so an invalid genome's scores mean nothing."""
    sound = (
        in_order(genome)
        & (genome.input >= 0)
        & (genome.output >= network.first_hidden)
        & (jnp.maximum(genome.output, genome.modulator) < network.neurons)
        & (jnp.minimum(genome.transmitter, genome.modulator) >= NONE)
        & (jnp.abs(genome.weight) <= 1)
    )
    return (sound | ~genome.active).all(-1) & (jnp.abs(genome.bias) <= 1).all(-1)


def widen(genome: Genome, old: Network, new: Network) -> Genome:
    """The same function in a larger network. The new hidden neurons follow the old ones, unconnected."""
    moved = np.arange(old.neurons + 1, dtype=np.int32)
    moved[old.first_hidden :] += new.first_hidden - old.first_hidden
    moved[old.first_output :] += new.hidden - old.hidden
    moved[NONE] = NONE
    wide = empty_genome(new)
    for name, genes, target in zip(Genome._fields, map(np.asarray, genome), wide, strict=True):
        if name in ("bias", "is_step"):
            target[moved[old.first_hidden : old.neurons] - new.first_hidden] = genes
        else:
            target[: old.connections] = genes if name in ("active", "weight") else moved[genes]
    return wide
