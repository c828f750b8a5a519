"""What `evaluate` and `analyze` say of a social genome."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
lazy from matplotlib.figure import Figure

from evorep.core.batching import repeat, take
from evorep.core.threads import side_by_side
from evorep.kernels import remembered
from evorep.measures.interchange import Interchange
from evorep.model import Findings, Picture, Table, drawn, plain
from evorep.plastic.genome import Genome, is_plastic
from evorep.social import scoring
from evorep.social.analysis import circuit, figures, representation, story, story_figures, tables, wording
from evorep.social.analysis.representation import REPRESENTED, Controls, Representation
from evorep.social.analysis.second_order import SecondOrder, second_order_test
from evorep.social.analysis.tables import LABELS, MEASUREMENTS, ORDERS
from evorep.social.genome_file import Specimen
from evorep.social.learners.networks import Learner
from evorep.social.network import Network, World
from evorep.social.task import baselines, conditions
from evorep.social.task.rules import Episodes, Partner, Task
from evorep.social.watching import as_agent

EPISODES = 4096
CONTROLS = Interchange._fields[1:]
CIRCUIT = ("connections", "plastic_connections", "series_links", "performance", "performance_with_series_cut")


def _lifetimes(network: World, episodes: int) -> int:
    return max(1, episodes // network.mental_states)


def score_names(bits: int, variables: Sequence[str], has_circuit: bool) -> list[str]:
    def for_each(names: list[str]) -> list[str]:
        return [f"{'' if letter == 'm' else f'{letter}.'}{name}" for letter in variables for name in names]

    medians = ("representationality", "random_sets", "no_transplant")
    by_bit = ("functional_importance", "correspondence_set_sizes", "readout")
    own = ["represented_bits", *medians, *(f"{name}_interval.{end}" for name in medians for end in (0, 1))]
    own = [*for_each(own + [f"{x}.{bit}" for x in by_bit for bit in range(bits)]), "performance", "accuracy"]
    own += ["predictable_share", *(f"baselines.{name}.{x}" for name in LABELS for x in ("performance", "accuracy"))]
    patches = [*(f"interchange_by_bit.{bit}" for bit in range(bits)), *(f"interchange_controls.{x}" for x in CONTROLS)]
    return [
        *(f"{prefix}{name}" for prefix in ("", "by_order.1.", "by_order.2.") for name in own),
        *for_each(["interchange", *patches]),
        "partner_penalty",
        *(f"second_order_learning.network.{name}" for name in SecondOrder._fields),
        *(f"circuit.{name}" for name in CIRCUIT if has_circuit),
    ]


def bytes_needed(network: Network, task: Task, in_full: bool) -> int:
    """About twice what the compiled programs take, since two may run at once."""
    rounds, slots = max(task.rounds, task.learning_rounds + task.test_rounds), network.connections
    beliefs = 32 * network.mental_states * network.actions
    measuring = 1280 * network.mental_states * rounds * slots + 16 * slots**2
    probing = 1024 * network.environments * (16 * slots + 32 * network.neurons + beliefs)
    return EPISODES * (160 * rounds * network.environments + beliefs) + in_full * (measuring + probing)


def _each_order(task: Task) -> dict[str, Task]:
    return {order: task.model_copy(update={"order": int(order)}) for order in ORDERS}


@remembered("network", "task")
def _score_everyone(
    key: Array, genome: Any, partner: Partner, network: Network | Learner, task: Task
) -> dict[str, Any]:
    """The network and the baselines on the same episodes."""
    episode_key, tuning_key, agent_key = jax.random.split(key, 3)
    episodes = task.sample(episode_key, partner, _lifetimes(network, EPISODES))
    if isinstance(network, Learner):
        scores = scoring.score_agent(agent_key, network.as_agent(genome), episodes)
    else:
        scores = take(scoring.score(repeat(genome, 1), episodes, network), 0)

    def learner(rate: Array, episodes: Episodes) -> scoring.AgentScores:
        return scoring.score_agent(
            agent_key, baselines.backpropagation(network.environments, network.actions, rate), episodes
        )

    rates, practice = (
        jnp.array(baselines.LEARNING_RATES, jnp.float32),
        task.sample(tuning_key, partner, _lifetimes(network, 256)),
    )
    rate = rates[jax.lax.map(lambda rate: learner(rate, practice).performance, rates).argmax()]
    agents = baselines.reference_predictors(partner, network.actions, task)
    return {
        "performance": scores.performance,
        "accuracy": scores.accuracy,
        "predictable_share": episodes.predictable[:, task.first_scored_round :].mean(),
        "baselines": {name: scoring.score_agent(agent_key, agent, episodes)._asdict() for name, agent in agents.items()}
        | {"backpropagation": learner(rate, episodes)._asdict() | {"learning_rate": rate}},
    }


def evaluate(key: Array, specimen: Specimen, task: Task) -> Findings:
    with side_by_side() as pool:
        return _prediction(specimen, task, _start_scoring(pool, key, specimen, task))


def _start_scoring(pool: Executor, key: Array, specimen: Specimen, task: Task) -> Iterator[dict[str, Any]]:
    network, genome, partner = specimen
    return pool.map(partial(_score_everyone, key, genome, partner, network), _each_order(task).values())


def _prediction(specimen: Specimen, task: Task, scored: Iterator[dict[str, Any]]) -> Findings:
    by_order = dict(zip(ORDERS, map(plain, scored), strict=True))
    is_moot = [
        order
        for order, x in by_order.items()
        if x["predictable_share"] == 0 or x["baselines"]["non_learner"]["performance"] == 1
    ]
    for scores in (x for order in is_moot for x in (by_order[order], *by_order[order]["baselines"].values())):
        scores["performance"] = None
    own = by_order[str(task.order)]
    everyone = {"this network": list(by_order.values())}
    everyone |= {label: [scores["baselines"][name] for scores in by_order.values()] for name, label in LABELS.items()}
    measures = ("performance", "accuracy")
    table = Table(
        "Prediction",
        ["predictor", *(f"{measure}, {name} order task" for name in ORDERS.values() for measure in measures)],
        [[label, *(scores[measure] for scores in both for measure in measures)] for label, both in everyone.items()],
        f"{EPISODES} fresh episodes of each task. Performance counts only predictable steps: "
        f"{by_order['1']['predictable_share']:.0%} and {by_order['2']['predictable_share']:.0%} of them. Only the "
        "last three know the dynamics, so a score within the others' is no evidence of second order learning."
        + " Performance is left out where no predictable step needs any learning."
        * bool(is_moot),
    )
    between = ("repeat_last", "forgetful_observer", "repeating_observer", "round_blind_observer") * (task.order == 2)
    levels = {LABELS[x]: own["baselines"][x]["performance"] for x in ("non_learner", *between, "ideal_observer")}
    penalty = float(conditions.penalty(jax.device_get(specimen.partner), specimen.network.actions))
    references = {} if str(task.order) in is_moot else {"performance": levels}
    values = own | {"partner_penalty": penalty, "by_order": by_order}
    return Findings(values, [table], references=references, lead=wording.scored(own, task.order, EPISODES))


def _on(measure: Callable[..., Any], genome: Any, network: Network | Learner) -> Callable[..., Any]:
    if isinstance(network, Learner):
        return partial(measure, genome=network.as_agent(genome))
    return partial(measure, genome=genome, network=network)


@remembered("network", "task", "variables")
def _measurements(key: Array, genome: Any, partner: Partner, network: Any, task: Task, variables: str) -> list[tuple]:
    measure = partial(representation.controlled_representationality, partner=partner, task=task, variables=variables)
    return [*map(tuple, jax.lax.map(_on(measure, genome, network), jax.random.split(key, MEASUREMENTS)))]


@remembered("network", "task", "variables")
def _interchange(key: Array, genome: Any, partner: Partner, network: Any, task: Task, variables: str) -> dict[str, Any]:
    found = _on(representation.interchange, genome, network)(key, partner=partner, task=task, variables=variables)
    controls = {name: getattr(found, name).mean() for name in CONTROLS}
    return {"interchange": found.interchange, "interchange_by_bit": found.by_bit, "interchange_controls": controls}


def _representation(key: Array, specimen: Specimen, task: Task, variables: str) -> tuple[dict[str, Any], Any]:
    """Medians of nine measurements, and the measurement that is itself the median."""
    network, genome, partner = specimen
    measured = jax.device_get(_measurements(key, genome, partner, network, task, variables))
    found, controls = Representation(*measured[0]), Controls(*measured[1])
    overall, random = found.representationality, controls.random_set_importance.mean(1)
    untouched = controls.untouched_importance.mean(1)
    importance = np.median(found.functional_importance, 0)
    values = {
        "representationality": np.median(overall),
        # The second and eighth of nine values enclose the true median with probability 0.96.
        "representationality_interval": np.sort(overall)[[1, -2]],
        "functional_importance": importance,
        "correspondence_set_sizes": np.median(found.sets.sum(2), 0).astype(int),
        "represented_bits": (importance >= REPRESENTED).sum(),
        "random_sets": np.median(random),
        "random_sets_interval": np.sort(random)[[1, -2]],
        "no_transplant": np.median(untouched),
        "no_transplant_interval": np.sort(untouched)[[1, -2]],
        "readout": np.median(controls.readout, 0),
    }
    return plain(values), take(found, np.argsort(overall)[MEASUREMENTS // 2])


@remembered("network", "task")
def _second_order(key: Array, genome: Any, partner: Partner, network: Network | Learner, task: Task) -> Any:
    agents = baselines.reference_predictors(partner, network.actions, task)
    agents = {"network": as_agent(genome, network)} | {name: agents[name] for name in list(agents)[1:]}
    test = partial(second_order_test, partner=partner, task=task, lifetimes=_lifetimes(network, 1024))
    results: dict[str, SecondOrder] = {name: test(key, agent) for name, agent in agents.items()}
    return {name: result._asdict() | {"passed": result.passed} for name, result in results.items()}


def _verdicts(results: dict[str, Any]) -> dict[str, Any]:
    """A test that the ideal observer fails says nothing against anyone."""
    has_power = results["ideal_observer"]["passed"]
    return {name: x | ({} if has_power and x["can_tell"] else {"passed": None}) for name, x in results.items()}


@remembered("network", "task")
def _essential(key: Array, genome: Genome, partner: Partner, network: Network, task: Task) -> tuple[tuple, tuple]:
    """The genes that matter, and the arrays of episodes that had no part in choosing them."""
    pruning, held_out = (task.sample(key, partner, _lifetimes(network, 256)) for key in jax.random.split(key))
    return tuple(circuit.essential(genome, pruning, network)), tuple(jax.tree.leaves(held_out))


def _circuit(key: Array, specimen: Specimen, task: Task) -> tuple[dict[str, Any], Genome]:
    network, genome, partner = specimen
    genes, arrays = jax.device_get(_essential(key, genome, partner, network, task))
    core, held_out = Genome(*genes), Episodes(*arrays, task.rounds_with_learning, task.first_scored_round)  # type: ignore[call-arg]
    cut = circuit.cut_series(core, held_out, network)
    values = (core.active.sum(), is_plastic(core).sum(), len(circuit.series_links(core, network)), *cut)
    return plain(dict(zip(CIRCUIT, values, strict=True))), core


def _nested(by_variables: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The values for the mental state's bits stand at the top, and others under their letter."""
    return by_variables["m"] | {letter: values for letter, values in by_variables.items() if letter != "m"}


def analyze(key: Array, specimen: Specimen, task: Task, variables: Sequence[str] = ("m",)) -> Findings:
    (network, genome, partner), tasks, own = specimen, _each_order(task), str(task.order)
    keys = jax.random.split(jax.random.fold_in(key, 2**30), 3)
    with side_by_side() as pool:
        circuit_job = None if isinstance(network, Learner) else pool.submit(_circuit, keys[0], specimen, task)
        measuring = {
            (order, letter): pool.submit(_representation, keys[2], specimen, tasks[order], letter)
            for letter in variables
            for order in ORDERS
        }
        scoring_job = _start_scoring(pool, key, specimen, task)
        learning_job = pool.submit(_second_order, keys[1], genome, partner, network, tasks["2"])
        patching = pool.map(partial(_interchange, keys[2], genome, partner, network, tasks["1"]), variables)
        wiring, core = circuit_job.result() if circuit_job else ({}, None)
        pictures = drawn(_pictures, key, specimen, task, measuring[own, "m"].result()[1], core)  # beside the scoring
    scored, learning = _prediction(specimen, task, scoring_job), _verdicts(plain(learning_job.result()))
    measured = {order: {letter: measuring[order, letter].result()[0] for letter in variables} for order in ORDERS}
    patched = dict(zip(variables, map(plain, patching), strict=True))
    values = scored.values | _nested({letter: measured[own][letter] | patched[letter] for letter in variables})
    values["by_order"] = {order: values["by_order"][order] | _nested(measured[order]) for order in ORDERS}
    values |= {"second_order_learning": learning} | ({"circuit": wiring} if wiring else {})
    shown = [*scored.tables]
    for letter in variables:
        title = "Representation" if letter == "m" else f"Representation of {letter}"
        shown.append(tables.representation({order: measured[order][letter] for order in ORDERS}, title))
    shown += [tables.interchange(patched), tables.learning(learning)]
    shown += [tables.circuit(wiring, genome)] if wiring else []
    return Findings(values, shown, pictures, scored.references, f"{scored.lead} {wording.represented(values)}")


def traits(key: Array, specimen: Specimen, task: Task) -> dict[str, float]:
    network, genome, partner = specimen
    by_bit = _interchange(key, genome, partner, network, _each_order(task)["1"], "m")["interchange_by_bit"]
    return {f"interchange of bit {bit}": level for bit, level in enumerate(plain(by_bit))}


def _pictures(key: Array, specimen: Specimen, task: Task, found: Any, core: Genome | None) -> list[Picture]:
    (network, genome, partner), part = specimen, "unit" if core is None else "weight"
    lived = story.lives(key, genome, partner, network, task)
    caption = (
        f"One episode. Shading shows when each of the partner's hidden bits is 1. Lines are the {part}s of that bit's "
        "correspondence set, each stretched to its range and turned the same way up."
    )
    episode = story_figures.episode(lived, found, network.environments, part)
    pictures = [Picture("episode", caption, episode)]
    if core is not None and (cells := story.cells(genome, core, partner, network, lived, found.sets)):
        caption = (
            f"The circuit: {len(cells)} of the {is_plastic(core).sum()} plastic weights that are left after pruning "
            f"all that costs under {circuit.TOLERANCE} in performance. The fixed connections make what writes and "
            "reads each, shown as means over lived states. Weights are numbered by their place in the genome file."
        )
        pictures.append(Picture("circuit", caption, story_figures.circuit(cells)))
    elif core is not None:
        figures.plot_circuit((wiring := Figure((9.5, 4), layout="constrained")).subplots(), core, network)
        pictures.append(Picture("circuit", "No plastic weight matters. These fixed connections do.", wiring))
    weights, table = (Figure(size, layout="constrained") for size in ((9.5, 4.2), (3.2, 4.2)))
    figures.plot_weights(weights.subplots(), found)
    figures.plot_partner(table.subplots(), partner)
    if core is None:
        weights.axes[0].set_xlabel("the parts of the state whose mean varies, correspondence sets first")
    caption = (
        f"Each {part}'s mean after a round of the {ORDERS[str(task.order)]} order task, in the median measurement."
    )
    pictures.append(Picture("weights", caption, weights))
    return [*pictures, Picture("partner", "The partner's action in each mental state and environment.", table)]
