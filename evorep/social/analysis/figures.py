"""Figures of the social model. Each draws onto the caller's matplotlib axes."""

from typing import Any

import jax
import numpy as np
lazy from matplotlib.patches import Patch

from evorep.plastic.genome import NONE, Genome
from evorep.social.analysis.representation import Representation
from evorep.social.network import FIRST_MENTAL, Network
from evorep.social.task.rules import Partner, mental_bits

BIT_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999933", "#882255")
MOST_LABELS = 32


def _label_states(axes: Any, bits: int) -> None:
    """As the paper prints them: bit 0 first."""
    states = range(0, 2**bits, max(1, 2**bits // MOST_LABELS))
    axes.set_yticks(states, [f"{state:0{bits}b}"[::-1] for state in states], family="monospace", fontsize=8)
    axes.set_ylabel("partner's mental state (bit 0 first)")


def plot_partner(axes: Any, partner: Partner) -> None:
    """The partner's action in each mental state and environment."""
    table = np.asarray(partner)
    axes.imshow(table % 12, cmap="Set3", vmin=-0.5, vmax=11.5, aspect="auto", interpolation="nearest")
    for (state, environment), action in np.ndenumerate(table if table.size <= 400 else np.zeros((0, 0))):
        axes.text(environment, state, action, ha="center", va="center", fontsize=8)
    _label_states(axes, mental_bits(partner))
    axes.set_xticks(range(0, table.shape[1], -(-table.shape[1] // 12)))
    axes.set_xlabel("environment")


def plot_weights(axes: Any, found: Representation) -> None:
    """The paper's Figure 4: mean weights by mental state, each column stretched to its range, and the sets above."""
    weights, sets = np.asarray(found.mean_weights), np.asarray(found.sets)
    spread = np.ptp(weights, axis=0)
    owner = np.where(sets.any(0), sets.argmax(0), len(sets))
    columns = [slot for slot in np.argsort(owner, kind="stable") if spread[slot] > 1e-6]
    if columns:
        shades = (weights[:, columns] - weights[:, columns].min(0)) / spread[columns]
        image = axes.imshow(shades, cmap="gray", aspect="auto", interpolation="nearest")
        axes.figure.colorbar(image, ax=axes, fraction=0.025, pad=0.01, ticks=[0, 1]).set_ticklabels(
            ["lowest", "highest"]
        )
    else:
        axes.text(0.5, 0.5, "no weight depends on the mental state", ha="center", transform=axes.transAxes)
    for bit, importance in enumerate(np.asarray(found.functional_importance)):
        places = np.flatnonzero(owner[columns] == bit)
        label = f"bit {bit}: set of {len(places)}, importance {importance:.2f}"
        axes.bar(places, 0.6, 1, bottom=-1.3, color=BIT_COLOURS[bit], label=label)
        axes.vlines(places[-1:] + 0.5, -1.3, len(weights) - 0.5, color=BIT_COLOURS[bit], linewidth=1.2)
    labels = axes.get_legend_handles_labels()[1]
    keys = [Patch(color=colour) for colour in BIT_COLOURS[: len(labels)]]
    axes.legend(keys, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=8)
    _label_states(axes, len(sets))
    axes.set(xticks=[], xlim=(-0.5, max(len(columns), 1) - 0.5), ylim=(len(weights) - 0.5, -1.3))
    axes.set_xlabel(f"the {len(columns)} connections whose mean weight varies, correspondence sets first")
    axes.spines[:].set_visible(False)


def neuron_name(network: Network, neuron: int) -> str:
    """A short name for a neuron's index, such as `env2`, `h0` or `out3`."""
    groups = ((network.first_output, "out"), (network.first_hidden, "h"), (network.first_action, "act"))
    for first, prefix in (*groups, (network.first_environment, "env"), (FIRST_MENTAL, "m"), (0, "A")):
        if neuron >= first:
            return f"{prefix}{neuron - first}"
    raise ValueError(f"no neuron {neuron}")


def plot_circuit(axes: Any, genome: Genome, network: Network = Network(), sets: Any = None) -> None:
    """A wiring matrix: a line for each neuron, and a column for each connection, in the order of propagation.

    Members of the correspondence `sets`, if given, take their bit's colour.
    """
    genome = jax.device_get(genome)
    slots = sorted(np.flatnonzero(genome.active), key=lambda slot: genome.output[slot])
    ends = np.stack([genome.input, genome.output, genome.transmitter, genome.modulator])[:, slots]
    neurons = sorted({*ends[ends != NONE].tolist(), *range(network.first_output, network.neurons)})
    rows = np.where(ends == NONE, np.nan, np.searchsorted(neurons, ends))
    colours = [
        BIT_COLOURS[np.argmax(sets[:, slot])] if sets is not None and sets[:, slot].any()
        else "0.65" if genome.modulator[slot] == NONE else "black"
        for slot in slots
    ]  # fmt: skip
    places = np.arange(len(slots))
    axes.hlines(range(len(neurons)), -1, len(slots), color="0.92", linewidth=0.6, zorder=0)
    axes.vlines(places, rows[0], rows[1], colors=colours, linewidth=1.1)
    marks = (("o", "input", 14), ("v", "output", 22), ("_", "transmitter", 45), ("*", "modulator", 45))
    for row, (marker, label, size) in zip(rows, marks, strict=True):
        axes.scatter(places, row, size, colours or None, marker=marker, zorder=3, linewidths=1.2 * (marker == "_"))
        axes.scatter([], [], size, "0.4", marker=marker, label=label)
    for colour, label in (("0.65", "fixed"), ("black", "plastic")):
        axes.plot([], [], color=colour, label=label)
    for bit in range(0 if sets is None else len(sets)):
        axes.plot([], [], color=BIT_COLOURS[bit], label=f"bit {bit}'s set")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
    axes.set_yticks(range(len(neurons)), [neuron_name(network, neuron) for neuron in neurons], fontsize=7)
    axes.set(xticks=[], xlim=(-1, len(slots)), ylim=(len(neurons) - 0.4, -0.6), xlabel=f"{len(slots)} connections")
    axes.spines[:].set_visible(False)
