"""What `evaluate` and `analyze` say of a genome in a closed loop."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
lazy from matplotlib.figure import Figure

from evorep.closed_loop import scoring
from evorep.closed_loop.playing import sample
from evorep.closed_loop.representation import representation
from evorep.closed_loop.task import Task, World
from evorep.core.agent import Agent
from evorep.core.batching import take
from evorep.core.settings import InputError
from evorep.core.threads import side_by_side
from evorep.kernels import remembered
from evorep.model import Findings, Picture, Table, cell, drawn, listed, plain
from evorep.plastic.genome import NONE, Genome

EPISODES = 4096
MEASURES = {
    "functional_importance": "transplanting its set",
    "random_sets": "a random set",
    "no_transplant": "nothing",
    "by_bit": "interchange",
    "random_direction": "a random direction",
    "whole_donor": "the donor's whole state",
    "others_kept": "other answers kept",
}


def _at_random(task: Task) -> Agent:
    def step(key: Array, senses: Any) -> tuple[Array, Array]:
        key, own = jax.random.split(key)
        if task.continuous:
            return key, jax.random.uniform(own, (task.actions,), jnp.float32, -1, 1)
        return key, jax.random.randint(own, (), 0, task.actions, jnp.int32)

    return Agent(lambda key: key, step)


@remembered("task")
def _score_everyone(key: Array, genome: Genome, world: World, task: Task) -> list[dict[str, dict[str, Array]]]:
    """A list, since JAX would sort a dict."""
    episodes = sample(key, task, EPISODES, world)
    frozen = genome._replace(modulator=jnp.full_like(genome.modulator, NONE))
    both = scoring.score(jax.tree.map(lambda *genes: jnp.stack(genes), genome, frozen), episodes, task)
    agents = {"random": _at_random(task)} | task.baselines(**world)
    everyone = [("network", take(both, 0)), ("without_learning", take(both, 1))]
    everyone += [(name, scoring.score_agent(agent, episodes, task)) for name, agent in agents.items()]
    return [
        {name: {"reward": x.reward, "spread": x.by_episode.std(), "by_step": x.by_step} | x.shares}
        for name, x in everyone
    ]


@remembered("task")
def _measured(key: Array, genome: Genome, world: World, task: Task) -> dict[str, Any]:
    return representation(key, genome, task, world)


def _performance(task: Task, scored: list[dict[str, Any]]) -> tuple[Findings, dict[str, np.ndarray]]:
    everyone, names = {name: x for entry in scored for name, x in entry.items()}, ("reward", *task.shares)
    values = {
        who: {name: None if math.isnan(scores[name]) else plain(scores[name]) for name in names}
        | {"reward_standard_error": plain(scores["spread"] / EPISODES**0.5)}
        for who, scores in everyone.items()
    }
    labels = {who: "this network" if who == "network" else who.replace("_", " ") for who in everyone}
    rows = [[labels[who], *x.values()] for who, x in values.items()]
    header = ["agent", *(name.replace("_", " ") for name in names), "s.e. of reward"]
    note = f"{EPISODES} fresh episodes, the same for all. Without learning, this network keeps its innate weights."
    own = values.pop("network")
    levels: Any = {name: {labels[who]: x[name] for who, x in values.items() if x[name] is not None} for name in names}
    curves = {labels[who]: np.asarray(x["by_step"]) for who, x in everyone.items()}
    name = next((name for name in task.shares if own[name] is not None), "reward")
    error = f" (standard error {cell(own['reward_standard_error'])})" * (name == "reward")
    best = max(values, key=lambda who: float(np.nan_to_num(everyone[who][name], nan=-np.inf)))
    more = [f"{x.replace('_', ' ')} {cell(own[x])}" for x in task.shares if x != name and own[x] is not None]
    lead = (
        f"Over {EPISODES:,} fresh episodes this network's {name.replace('_', ' ')} is {cell(own[name])}{error}"
        + f" (with {listed(more)})" * bool(more)
        + f", against {cell(values['without_learning'][name])} without its learning"
        + f" and {cell(values[best][name])} for the best baseline, {labels[best]}" * (best != "without_learning")
        + "."
    )
    table = Table("Scores", header, rows, note)
    return Findings(own | {"baselines": values}, [table], references=levels, lead=lead), curves


def evaluate(key: Array, genome: Genome, task: Task, world: World) -> Findings:
    return _performance(task, _score_everyone(key, genome, world, task))[0]


def _representation(task: Task, found: dict[str, np.ndarray]) -> tuple[dict[str, Any], Table]:
    if found["strays"]:
        raise InputError(f"{type(task).__name__}.reveal gives values outside the ranges that its variables have")
    each = {name: found[name] for name in MEASURES} | {"correspondence_set_size": found["sets"].sum(1)}
    by_variable = {
        variable: {"interchange" if name == "by_bit" else name: x[place] for name, x in each.items()}
        for place, variable in enumerate(task.variables)
    }
    means = {name: found[name].mean() for name in MEASURES}
    values = {"representationality": means.pop("functional_importance"), "interchange": means.pop("by_bit")}
    values |= {name: means.pop(name) for name in ("random_sets", "no_transplant")}
    rows = [[name, *(plain(x) for x in scores.values())] for name, scores in by_variable.items()]
    note = (
        "How often a network answers as if this variable alone had changed, once it is given part of another's "
        "weights: the connections that tell the variable, or a step along one direction. Controls follow each."
    )
    table = Table("Representation", ["variable", *MEASURES.values(), "size of the set"], rows, note)
    return plain(values | {"interchange_controls": means, "by_variable": by_variable}), table


def analyze(key: Array, genome: Genome, task: Task, world: World) -> Findings:
    with side_by_side() as pool:
        scoring_job = pool.submit(_score_everyone, key, genome, world, task)
        own_key = jax.random.fold_in(key, 1)
        found = jax.device_get(_measured(own_key, genome, world, task.measured_on())) if task.variables else None
    scored, curves = _performance(task, scoring_job.result())
    values, *tables = _representation(task, found) if found else ({},)
    pictures = drawn(_pictures, task, curves, found)
    lead = scored.lead
    if found:
        lead += (
            f" Its hidden variables have a representationality of {values['representationality']:.2f} (random sets "
            f"give {values['random_sets']:.2f}), and an interchange of {values['interchange']:.2f} (a random direction "
            f"gives {values['interchange_controls']['random_direction']:.2f})."
        )
    return Findings(scored.values | values, [*scored.tables, *tables], pictures, scored.references, lead)


def traits(key: Array, genome: Genome, task: Task, world: World) -> dict[str, float]:
    if not task.variables:
        return {}
    levels = plain(_measured(jax.random.fold_in(key, 1), genome, world, task.measured_on())["by_bit"])
    return {f"interchange of {name}": level for name, level in zip(task.variables, levels, strict=True)}


def _pictures(task: Task, curves: dict[str, np.ndarray], found: dict[str, np.ndarray] | None) -> list[Picture]:
    axes = (life := Figure((8.5, 3.8), layout="constrained")).subplots()
    for place, (label, curve) in enumerate(curves.items()):
        axes.plot(np.arange(1, len(curve) + 1), curve, label=label, **({"lw": 1} if place else {"c": "k", "zorder": 3}))
    axes.set(xlabel="step", ylabel="mean reward")
    life.legend(loc="outside right upper", frameon=False)
    pictures = [Picture("life", "The reward in each step of an episode.", life)]
    if found is None or not len(slots := np.flatnonzero(np.isfinite(found["mean_weights"]).any(0))):
        return pictures
    sizes = [*task.variables.values()]
    visits = found["visits"].reshape(*sizes, 1)
    sums = np.nan_to_num(found["mean_weights"][:, slots]).reshape(*sizes, -1) * visits
    rest = [tuple(other for other in range(len(sizes)) if other != axis) for axis in range(len(sizes))]
    means = np.concatenate([sums.sum(axes) / np.maximum(visits.sum(axes), 1) for axes in rest])
    labels = [f"{name} = {value}" for name, size in task.variables.items() for value in range(size)]
    axes = (weights := Figure((8.5, min(12, 1.5 + 0.22 * len(labels))), layout="constrained")).subplots()
    weights.colorbar(axes.imshow(means, "RdBu_r", vmin=-1, vmax=1, aspect="auto"), label="mean weight")
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    axes.set_xticks(range(len(slots)), slots, fontsize=8, rotation=90 * (len(slots) > 30))
    axes.set_xlabel("plastic connection, by its place in the genome file")
    return [*pictures, Picture("weights", "Weights at the end of an episode, by each variable's value.", weights)]
