"""What `evaluate` and `analyze` say of a maze genome."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
lazy from matplotlib.figure import Figure

from evorep.core.batching import count, take
from evorep.core.threads import side_by_side
from evorep.kernels import remembered
from evorep.maze import scoring, trials
from evorep.maze.analysis import figures, wording
from evorep.maze.analysis.circuits import second_order_circuits
from evorep.maze.analysis.diagram import describe_rule, genome_height, plot_genome
from evorep.maze.analysis.map_match import activation_peak, map_match
from evorep.maze.analysis.transplant import OWN, Routes, transplant_maps
from evorep.maze.network.batched import fan_in_of
from evorep.maze.network.genome import FIRST_HIDDEN, KINDS, LOCAL, WORLD, Genome
from evorep.maze.network.genome_file import Specimen
from evorep.maze.network.planning import prune
from evorep.maze.scoring import Trace
from evorep.maze.task.baselines import POLICIES, baseline_success
from evorep.maze.task.episode import Episodes, Result
from evorep.maze.task.generator import generate
from evorep.maze.task.rules import Task
from evorep.maze.task.world import CONDITIONS, NOWHERE, Floorplan
from evorep.model import Findings, Picture, Table, drawn, plain
lazy from evorep.maze.analysis.animation import animate

SOLVED = 0.95
MAZES_FOR_LESIONS, MAZES_FOR_MAPS, MAZES_FOR_TRANSPLANTS, MAZES_FOR_HISTORY = 256, 32, 16, 2
WHOSE = ("own", "donors", "neither")
ESSENTIAL = 0.05  # a connection matters if cutting it costs this much success in some condition
GENOME_CAPTION = (
    "The live part of the genome: each grid in the order of propagation, with what reaches it and at what weight. A "
    "dashed connection is plastic. Its efficacy starts from 0 or 1, and changes by the rate times the activation (a) "
    "or modulation (m) of the grid that it leaves (pre) or reaches (post)."
)


class Maps(NamedTuple):
    """For each traced maze: local efficacies after exploring, and activations as the agent sets out for the goal."""

    local: np.ndarray
    activations: np.ndarray


class Subject(NamedTuple):
    """A genome with the mazes to try it on: held-out ones, or a single drawn one many times over."""

    specimen: Specimen
    task: Task
    mazes: Floorplan
    is_drawn: bool

    @property
    def conditions(self) -> list[int]:
        return [0, *(index + 1 for index in range(2) if self.mazes.sites[0, index] != NOWHERE)]

    def by_name(self, success: Any) -> dict[str, float]:
        return {CONDITIONS[index]: plain(np.asarray(success)[index]) for index in self.conditions}

    def batches(self, key: Array, mazes: int) -> list[Episodes]:
        return trials.batches(key, self.mazes, self.task, -(-min(mazes, count(self.mazes)) // trials.MAZES))


def _words(name: str) -> str:
    return name.replace("_", " ")


def score_names() -> list[str]:
    whose = ("success", *(f"baselines.{policy}" for policy in POLICIES))
    pairs = [f"{one}_to_{other}" for one in ("activation", "weights") for other in ("activation", "weights")]
    return [
        *("mean_success", "solved", "coverage", "map_match", "map_match_control", "transplant.hosts"),
        *(f"transplant.{name}.{whose}" for name in Routes._fields[1:] for whose in WHOSE),
        *(f"{name}.{condition}" for name in whose for condition in CONDITIONS),
        *(f"{name}.{pair}" for name in ("circuits", "essential_circuits") for pair in pairs),
    ]


def evaluate(key: Array, subject: Subject) -> Findings:
    specimen, task, mazes, is_drawn = subject
    with side_by_side() as pool:
        shallow = pool.submit(baseline_success, key, *trials.in_every_condition(mazes), task)
        measured = np.asarray(trials.trial(specimen.genome, subject.batches(key, count(mazes)), task))
    success, baselines = subject.by_name(measured), {name: subject.by_name(x) for name, x in shallow.result().items()}
    values = {
        "success": success,
        "mean_success": plain(np.mean(list(success.values()))),
        "solved": min(success.values()) >= SOLVED,
        "coverage": plain(measured[trials.MEASURES.index("coverage")]),
        "baselines": baselines,
    }
    where = (
        f"the drawn maze, {count(mazes)} times" if is_drawn else f"{count(mazes)} held-out mazes, {task.world} wide,"
    )
    table = Table(
        "Success",
        ["policy", *map(_words, success)],
        [[_words(name), *scores.values()] for name, scores in ({"this network": success} | baselines).items()],
        f"On {where} in each condition. Solved means {SOLVED:.0%} in every one. Exploring, the network visits "
        f"{values['coverage']:.0%} of the open cells. The short-route policies are given that route.",
    )
    blind = {name: scores for name, scores in baselines.items() if "hand" in name or "random_never" in name}
    references = {
        name: {
            "best blind policy": max(scores[name] for scores in blind.values()),
            "greedy": baselines["greedy_never_reversing"][name],
        }
        for name in success
    }
    return Findings(values, [table], references=references, lead=wording.scored(values, count(mazes), is_drawn))


def _lesions(key: Array, subject: Subject) -> list[dict[str, Any]]:
    (genome, _, _), names, episodes = (
        subject.specimen,
        subject.specimen.node_names,
        subject.batches(key, MAZES_FOR_LESIONS),
    )
    whole, lesions = subject.by_name(trials.trial(genome, episodes, subject.task)), []
    for slot in np.flatnonzero(genome.active):
        cut = genome._replace(active=genome.active & (np.arange(len(genome.active)) != slot))
        success = subject.by_name(trials.trial(cut, episodes, subject.task))
        ends = {"kind": KINDS[genome.kind[slot]], "from": names[genome.source[slot]], "to": names[genome.target[slot]]}
        lesions.append(ends | {"success": success, "essential": max(whole[x] - success[x] for x in whole) >= ESSENTIAL})
    return lesions


def _traces(key: Array, subject: Subject) -> tuple[Trace, Maps]:
    """The episode in the first maze and the maps in the first few, each in the hardest condition that there is."""
    genome, task = subject.specimen.genome, subject.task
    mazes = take(subject.mazes, slice(1 if subject.is_drawn else MAZES_FOR_MAPS))
    episodes = task.begin(key, mazes, np.full(count(mazes), subject.conditions[-1], np.int32))
    steps = -(-scoring.longest(episodes, task) // 32) * 32  # each number is compiled for
    record, result, maps = jax.device_get(_trace_each(genome, episodes, steps, task, fan_in_of(genome)))
    return Trace._make([*record, Result(*result)]), Maps(*maps)


@remembered("steps", "task", "fan_in")
def _trace_each(genome: Genome, episodes: Episodes, steps: int, task: Task, fan_in: int) -> tuple[tuple, ...]:
    """Backwards, keeping one whole trace at a time: in a wide world each is large."""
    trace = partial(scoring.trace, genome, steps=steps, task=task, fan_in=fan_in)

    def one(_: Trace, state: Episodes) -> tuple[Trace, tuple]:
        found = trace(state)
        return found, (found.local[max(task.exploration - 1, 0)], found.activations[task.exploration])

    blank = jax.tree.map(jax.numpy.zeros_like, jax.eval_shape(trace, take(episodes, 0)))
    first, maps = jax.lax.scan(one, blank, episodes, reverse=True)
    return first[:-1], tuple(first.result), maps


@remembered("task", "fan_in")
def _routes(key: Array, genome: Genome, mazes: Floorplan, task: Task, fan_in: int) -> tuple[Array, ...]:
    return tuple(transplant_maps(key, genome, mazes, task, fan_in))


def _transplants(key: Array, subject: Subject) -> dict[str, Any]:
    """Among the pairs in which both hosts, untouched, take their own routes: without that nothing can be told."""
    genome, mazes, hosts = subject.specimen.genome, take(subject.mazes, slice(MAZES_FOR_TRANSPLANTS)), {}
    if 1 in subject.conditions:
        routes = Routes(*jax.device_get(_routes(key, genome, mazes, subject.task, fan_in_of(genome))))
        hosts = {name: getattr(routes, name)[(routes.untouched == OWN).all(1)].ravel() for name in Routes._fields[1:]}
    cases = len(hosts.get("with_the_map", ()))
    return {"hosts": cases} | {
        name: {whose: plain(np.mean(hosts[name] == index)) if cases else None for index, whose in enumerate(WHOSE)}
        for name in Routes._fields[1:]
    }


def _map_matches(key: Array, subject: Subject, maps: Maps) -> dict[int, dict[str, float]]:
    """For each world-sized grid with a local connection: the match with its own maze, and with another."""
    genome, own = subject.specimen.genome, subject.mazes.open[: len(maps.local)]
    others = generate(key, MAZES_FOR_MAPS, subject.task, "test").open if subject.is_drawn else np.roll(own, 1, 0)
    matches = {}
    for grid in np.unique(genome.target[genome.active & (genome.kind == LOCAL)]) - FIRST_HIDDEN:
        if genome.size[grid] == WORLD:
            learned = maps.local[:, grid]
            scores = [
                [map_match(learned[index % len(learned)], maze) for index, maze in enumerate(x)] for x in (own, others)
            ]
            if np.isfinite(scores[0]).all():
                matches[int(grid)] = {"own_maze": plain(np.mean(scores[0])), "other_maze": plain(np.mean(scores[1]))}
    return matches


def _peaks(subject: Subject, maps: Maps, grid: int) -> dict[str, float]:
    """Where the grid is most active as the agent sets out for the goal, averaged over the traced mazes."""
    setting_out = maps.activations[:, grid]
    peaks = [activation_peak(*each) for each in zip(setting_out, subject.mazes.open, subject.mazes.goal, strict=False)]
    return {name: plain(np.mean([peak[name] for peak in peaks])) for name in peaks[0]}


def analyze(key: Array, subject: Subject) -> Findings:
    genome, names = subject.specimen.genome, subject.specimen.node_names
    with side_by_side() as pool:
        tracing = pool.submit(_traces, key, subject)
        transplanting = pool.submit(_transplants, key, subject)
        scored, lesions = evaluate(key, subject), _lesions(key, subject)
    trace, maps = tracing.result()
    matches = _map_matches(key, subject, maps)
    best = max(matches, key=lambda grid: abs(matches[grid]["own_maze"] - 0.5), default=None)
    is_essential = np.zeros_like(genome.active)
    is_essential[genome.active] = [lesion["essential"] for lesion in lesions]
    circuits = second_order_circuits(genome)
    essential = {name: any(is_essential[list(pair)].all() for pair in pairs) for name, pairs in circuits.items()}
    values = scored.values | {
        "map_match": 0.5 if best is None else matches[best]["own_maze"],
        "map_match_control": 0.5 if best is None else matches[best]["other_maze"],
        "map_match_by_grid": [{"grid": names[FIRST_HIDDEN + grid]} | match for grid, match in matches.items()],
        "transplant": transplanting.result(),
        "activation_peak": {} if best is None else _peaks(subject, maps, best),
        "circuits": {name: bool(pairs) for name, pairs in circuits.items()},
        "essential_circuits": essential,
        "lesions": lesions,
    }
    tables = [*scored.tables, *_tables(subject, values)]
    pictures = drawn(_pictures, subject, trace, best)
    return Findings(values, tables, pictures, scored.references, f"{scored.lead} {wording.mapped(values)}")


def traits(key: Array, subject: Subject) -> dict[str, float]:
    """Success, and the match of the best map, whether upright or inverted."""
    live = jax.device_get(jax.jit(prune)(subject.specimen.genome))
    grids = live.target[live.active & (live.kind == LOCAL) & (live.factors != 0)] - FIRST_HIDDEN
    matches = [0.5]
    if grids := [grid for grid in grids if live.size[grid] == WORLD]:
        mazes = take(subject.mazes, slice(MAZES_FOR_HISTORY))
        learned = np.asarray(_explored(key, live, mazes, subject.task, max(8, fan_in_of(live))))
        matches += [np.mean([*map(map_match, learned[:, grid], mazes.open, strict=True)]) for grid in grids]
    success = subject.by_name(trials.trial(live, subject.batches(key, 1), subject.task))
    return {"map match": 0.5 + float(np.nanmax(abs(np.array(matches) - 0.5)))} | {
        f"success, {_words(name)}": share for name, share in success.items()
    }


@remembered("task", "fan_in")
def _explored(key: Array, genome: Genome, mazes: Floorplan, task: Task, fan_in: int) -> Array:
    """The local efficacies after exploring each maze."""
    trace = partial(scoring.trace, genome, steps=max(task.exploration, 1), task=task, fan_in=fan_in)
    return jax.lax.map(lambda state: trace(state).local[-1], task.begin(key, mazes, np.zeros(count(mazes), np.int32)))


def _tables(subject: Subject, values: dict[str, Any]) -> list[Table]:
    genome, answer = subject.specimen.genome, {True: "yes", False: "no"}
    live, slots = jax.device_get(jax.jit(prune)(genome)), np.flatnonzero(genome.active)
    return [
        Table(
            "Map match",
            ["grid", "with its own maze", "with another maze"],
            [list(match.values()) for match in values["map_match_by_grid"]]
            or [["no world-sized grid diffuses", 0.5, 0.5]],
            "The AUC with which local efficacies, after exploring, tell open passages from walls: 1 is a perfect map, "
            "0.5 none, and 0 an inverted one.",
        ),
        Table(
            "Whose route a host takes",
            ["given its donor's", "its own", "the donor's", "neither"],
            [
                ["map", *values["transplant"]["with_the_map"].values()],
                ["state but for the map", *values["transplant"]["with_all_else"].values()],
            ],
            "One network explores a maze, and another the same with the short route walled off. Each then gets a part "
            f"of the other's state. It counts the {values['transplant']['hosts']} hosts in mazes where both would have "
            "taken their own routes.",
        ),
        Table(
            "Where the best map's activation peaks",
            ["place", "share of mazes"],
            [[_words(name).replace("t split", "T-split"), share] for name, share in values["activation_peak"].items()]
            or [["there is no map", ""]],
            "As the agent sets out for the goal. In the paper's solution it peaks at the T-splits.",
        ),
        Table(
            "Second order circuits",
            ["circuit", "on a live path", "both its connections matter"],
            [
                [_words(name), answer[found], answer[values["essential_circuits"][name]]]
                for name, found in values["circuits"].items()
            ],
            "Retained activation or modulated weights, acting on another such locus.",
        ),
        Table(
            "Success with one connection cut",
            ["connection", "weight", "rule that can act", *map(_words, values["success"]), "matters"],
            [
                [
                    f"{lesion['kind']}, {lesion['from']} to {lesion['to']}",
                    float(genome.weight[slot]),
                    describe_rule(int(live.factors[slot]), float(live.rate[slot])) if live.active[slot] else "dead",
                    *lesion["success"].values(),
                    answer[lesion["essential"]],
                ]
                for slot, lesion in zip(slots, values["lesions"], strict=True)
            ],
            f"A connection matters if cutting it costs {ESSENTIAL} in some condition.",
        ),
    ]


def _pictures(subject: Subject, trace: Trace, grid: int | None) -> list[Picture]:
    maze, exploration, condition = take(subject.mazes, 0), subject.task.exploration, subject.conditions[-1]
    blocked, last = int(maze.sites[condition - 1]) if condition else NOWHERE, int(np.argmax(trace.done))
    episode = Figure((6 if grid is None else 12.4, 3.6), layout="constrained")
    panels = episode.subplots(1, 2 if grid is None else 4)
    figures.plot_maze(panels[0], maze)
    figures.plot_maze(panels[1], maze, trace.cell[exploration : last + 1], blocked)
    titles = ["routes and sites", "the agent " + ("reaches the goal" if trace.result.success else "runs out of steps")]
    if grid is not None:
        decades = figures.decades_of(trace.activations[exploration:, grid])
        arrived = int(np.argmax(trace.has_arrived)) if trace.has_arrived.any() else last
        for axes, time, closed in ((panels[2], max(exploration - 1, 0), NOWHERE), (panels[3], arrived, blocked)):
            image = figures.plot_map(
                axes, maze, trace.activations[time, grid], trace.local[time, grid], closed, decades
            )
        episode.colorbar(image, ax=panels[3], label="log10 |activation|", shrink=0.75)
        titles += ["its map after exploring", "on meeting the blockage" if trace.has_arrived.any() else "at the end"]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, fontsize=10)
    pruned = jax.device_get(jax.jit(prune)(subject.specimen.genome))
    live = subject.specimen._replace(genome=pruned, world=subject.task.grid_width)
    diagram = Figure((8, genome_height(live)))
    plot_genome(diagram.add_axes((0, 0, 1, 1)), live)
    shown = (
        ""
        if grid is None
        else f" White lines are the learned efficacies of grid {subject.specimen.node_names[FIRST_HIDDEN + grid]}."
    )
    return [
        Picture("map", f"{'The drawn' if subject.is_drawn else 'The first held-out'} maze.{shown}", episode),
        Picture("genome", GENOME_CAPTION, diagram),
        Picture("episode", "The same episode, step by step.", animate(maze, trace, exploration, blocked, grid)),
    ]
