"""The plain schedule: one network in one maze, as whole-array operations to `vmap`. It runs anywhere and is traceable.

Every grid lies on a canvas one cell wider than the world all round: a world-sized grid in the middle, a small one
around HOME. A connection has a synapse for each cell of the canvas, of which only the live ones count.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from evorep.core import loops
from evorep.core.agent import Agent, bound_agent
from evorep.kernels.language import first_highest
from evorep.maze.network import equations
from evorep.maze.network.genome import (
    ACTIVATORY,
    FIRST_HIDDEN,
    LOCAL,
    MODULATORY,
    REFLEXIVE,
    WORLD,
    Genome,
    checked,
    is_between_grids,
    network_of,
    sizes,
)
from evorep.maze.task.episode import Observation
from evorep.maze.task.rules import Task
from evorep.maze.task.world import DIRECTIONS, neighbours

HOME = 2


class Mind(NamedTuple):
    """A network's state. `local` holds each hidden grid's efficacies from its four neighbours."""

    activations: Float[Array, "nodes side side"]
    modulations: Float[Array, "nodes side side"]
    between: Float[Array, "slots side side"]
    reflexive: Float[Array, "nodes side side"]
    local: Float[Array, "nodes 4 side side"]
    bearing: equations.Bearing


class _Within(NamedTuple):
    """A grid's reflexive or local genes. An absent connection has weight 0."""

    weight: Array
    factors: Array
    rate: Array
    efficacy: Array


def _first_efficacy(genome: Genome) -> Array:
    return (genome.initial | (genome.factors == 0)).astype(jnp.float32)


def _within(genome: Genome, kind: int, node: Array) -> _Within:
    here = genome.active & (genome.kind == kind) & (genome.target == node)
    genes = (genome.weight, genome.factors, genome.rate, _first_efficacy(genome))
    return _Within(*(jnp.where(here, gene, 0).sum(dtype=gene.dtype) for gene in genes))


def _learned(efficacy: Array, rule: Array, rate: Array, values: tuple[Array, ...]) -> Array:
    factors = [jnp.where(rule >> bit & 1 == 1, value, 1) for bit, value in enumerate(values)]
    return jnp.where(rule == 0, efficacy, equations.learn(efficacy, rate, *factors))


def _footprint(world: int, size: Array, centre: Any) -> Array:
    """The cells that a grid covers, if a small one is centred on the given cell."""
    rows, columns = jnp.indices((world + 2, world + 2))
    inside = (jnp.minimum(rows, columns) >= 1) & (jnp.maximum(rows, columns) <= world)
    reach = jnp.maximum(jnp.abs(rows - centre[0]), jnp.abs(columns - centre[1]))
    return inside & ((size == WORLD) | (reach <= size // 2))


def _visit(task: Task, whole: Genome, slots: Array, shift: Array, mind: Mind, node: Array) -> Mind:
    """Updates one grid, whose connections from others are among the `slots`. `shift` leads from HOME to the agent."""
    genome, efficacies = Genome(whole.size, *(genes[slots] for genes in whole[1:])), mind.between[slots]
    size = sizes(genome)
    own, theirs = size[node], size[genome.source]
    is_wide = (own == WORLD) | (theirs == WORLD)
    ends_here = is_between_grids(genome) & (genome.target == node)
    # A single neuron meets all nine of a 3x3 grid. Otherwise the smaller grid says which synapses are live.
    extent = jnp.where(is_wide, jnp.minimum(own, theirs), jnp.maximum(own, theirs))
    centres = tuple(HOME + jnp.where(is_wide, offset, 0) for offset in shift)
    is_live = jax.vmap(partial(_footprint, task.grid_width))(extent, centres) & ends_here[:, None, None]
    covered = _footprint(task.grid_width, own, (HOME, HOME))

    def at_synapses(canvases: Array, grid: Array) -> Array:
        """Each connection's view of one of its ends."""
        spread = jnp.where((size == 1)[:, None, None], canvases[:, HOME, HOME, None, None], canvases)
        moves = (is_wide & (size[grid] == 3))[:, None, None]
        return jnp.where(moves, jnp.roll(spread, shift, (1, 2))[grid], spread[grid])

    pre = at_synapses(mind.activations, genome.source)

    def gathered(kind: int, efficacies: Array) -> Array:
        signal = equations.transmit(genome.weight[:, None, None], efficacies, pre)
        signal = jnp.where(is_live & (genome.kind == kind)[:, None, None], signal, 0)
        wide, narrow = (jnp.where(which[:, None, None], signal, 0).sum(0) for which in (is_wide, ~is_wide))
        total = narrow + jnp.where(own == WORLD, wide, jnp.roll(wide, -shift, (0, 1)))
        return jnp.where(covered, jnp.where(own == 1, total.sum(), total), 0)

    activation, modulation = mind.activations[node], gathered(MODULATORY, efficacies)
    modulations = mind.modulations.at[node].set(modulation)
    ends = (
        pre,
        at_synapses(mind.activations, genome.target),
        *(at_synapses(modulations, end) for end in (genome.source, genome.target)),
    )
    learned = _learned(efficacies, genome.factors[:, None, None], genome.rate[:, None, None], ends)
    learned = jnp.where(is_live, learned, efficacies)
    drive, between = gathered(ACTIVATORY, learned), mind.between.at[slots].set(learned, unique_indices=True)

    reflexive, local = _within(whole, REFLEXIVE, node), _within(whole, LOCAL, node)
    kept = _learned(
        mind.reflexive[node], reflexive.factors, reflexive.rate, (activation, activation, modulation, modulation)
    )
    around = (
        jnp.stack(neighbours(activation, 0)),
        activation[None],
        jnp.stack(neighbours(modulation, 0)),
        modulation[None],
    )
    passed = _learned(mind.local[node], local.factors, local.rate, around)

    def sub_step(_: int, activation: Array) -> Array:
        total = equations.spread(drive, reflexive.weight * kept, activation)
        for efficacy, value in zip(passed, neighbours(activation, 0), strict=True):
            total = equations.spread(total, equations.passage(local.weight, efficacy), value)
        return jnp.where(covered, equations.activate(total), 0)

    def together() -> Array:
        return loops.fori_loop(0, task.settling, sub_step, activation)

    def alone() -> Array:
        power, series = equations.compounded(reflexive.weight * kept, task.settling)
        return jnp.where(covered, equations.activate(power * activation + series * drive), 0)

    activations = mind.activations.at[node].set(jax.lax.cond(local.weight != 0, together, alone))
    within = (mind.reflexive.at[node].set(kept), mind.local.at[node].set(passed))
    return Mind(activations, modulations, between, *within, mind.bearing)


def _at_birth(task: Task, genome: Genome, incoming: Array, key: Array) -> Mind:
    nodes, side = jnp.arange(network_of(genome).nodes), task.grid_width + 2
    reflexive, local = (jax.vmap(partial(_within, genome, kind))(nodes).efficacy for kind in (REFLEXIVE, LOCAL))
    silence = jnp.zeros(len(nodes), jnp.float32)
    values = (silence, silence, _first_efficacy(genome), reflexive, jnp.tile(local[:, None], (1, 4)))
    canvases = [jnp.broadcast_to(x[..., None, None], (*x.shape, side, side)) for x in values]
    return Mind._make([*canvases, equations.Bearing(jnp.int32(0), jnp.int32(0), jnp.bool(False))])


def _step(task: Task, genome: Genome, incoming: Array, mind: Mind, seen: Observation) -> tuple[Mind, Array]:
    network, window, (dy, dx) = network_of(genome), slice(HOME - 1, HOME + 2), np.transpose(DIRECTIONS)
    walls, singles = map(jnp.stack, equations.sense(seen))
    activations = mind.activations.at[0, HOME + dy, HOME + dx].set(walls)
    mind = mind._replace(activations=activations.at[1:FIRST_HIDDEN, window, window].set(singles[:, None, None]))
    bearing, reach = equations.in_phase(mind.bearing, seen.is_exploiting), task.grid_width // 2
    focus = jnp.stack(bearing[:2]) + reach if task.coordinates == "own" else jnp.stack(divmod(seen.cell, task.world))
    shift = focus + 1 - HOME
    nodes = jnp.arange(FIRST_HIDDEN, network.nodes)
    mind = loops.scan(
        lambda mind, at: (_visit(task, genome, at[0], shift, mind, at[1]), None), mind, (incoming, nodes)
    )[0]
    outputs, phase = (
        mind.activations[network.first_output :, HOME + dy, HOME + dx],
        seen.is_exploiting.astype(jnp.int32),
    )
    if task.coordinates == "own":
        mind = mind._replace(bearing=equations.shifted(bearing, reach, outputs[1 - phase]))
    return mind, first_highest(outputs[phase], len(DIRECTIONS)).astype(jnp.int32)


def _arrivals(genome: Genome) -> Array:
    """For each hidden or output grid, which slots connect another grid to it."""
    nodes = np.arange(FIRST_HIDDEN, network_of(genome).nodes)
    return is_between_grids(genome)[None] & (genome.target[None] == nodes[:, None])


def fan_in_of(genome: Genome) -> int:
    """A power of two that no grid's connections from others exceed. Each value is compiled for."""
    return max(4, 1 << (int(_arrivals(genome).sum(1).max()) - 1).bit_length())


def as_agent(genome: Genome, task: Task = Task(), fan_in: int | None = None) -> Agent:
    """The network behind the interface that any other agent has. Its state is a `Mind`.

    With `fan_in_of(genome)`, it spends no time on the genome's padding.
    """
    genome = checked(genome, 0)
    incoming = jnp.argsort(~_arrivals(genome), axis=1)[:, :fan_in]
    return bound_agent(_at_birth, _step, (task,), genome, incoming)
