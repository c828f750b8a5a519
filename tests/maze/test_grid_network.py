"""Both schedules against the plain-loop reference; the fixtures; mutation, files and analyses."""

import json
from functools import partial

import jax
import numpy as np
import pytest
import reference_maze as reference
from helpers import FIXTURES, assert_same, document, stacked

from evorep import InputError, champion, maze, repeat, take
from evorep.evolution import Recipe
from evorep.maze import trials
from evorep.maze.analysis.map_match import activation_peak
from evorep.maze.network.genome import FACTORS, INPUTS, OUTPUTS, empty_genome
from evorep.maze.network.genome_file import from_document, to_document

SHORT = maze.Task(exploration_steps=12, sub_steps=4)
WITNESS = maze.load(FIXTURES / "maze-witness.json").genome


@pytest.fixture(scope="module")
def pool():
    return maze.generate(jax.random.key(0), 256, split="test")


def genome_file(grids, connections):
    """Connections are (kind, from, to, weight), with (factors, rate, initial) if plastic."""
    rows = [
        {
            "kind": kind,
            "from": source,
            "to": target,
            "weight": weight,
            "plasticity": dict(zip(("factors", "rate", "initial"), rule, strict=False)) or None,
        }
        for kind, source, target, weight, *rule in connections
    ]
    return {
        "model": "maze",
        "version": 1,
        "world": 7,
        "grids": [{"name": x, "size": size} for x, size in grids.items()],
        "connections": rows,
    }


def random_file(seed):
    """Densely wired and mostly plastic, with noise on the outputs so that agents move and near-ties are rare."""
    generator = np.random.default_rng(seed)
    grids = {f"g{index}": int(generator.choice([1, 3, 7, 7])) for index in range(3)}
    order = [*INPUTS, *grids, *OUTPUTS]

    def genes(low):
        factors = [name for bit, name in enumerate(FACTORS) if generator.integers(4, 16) >> bit & 1]
        is_plastic = set(factors) & set(FACTORS[2:]) and generator.random() < 0.7
        return generator.uniform(low, 1.2), *(
            [factors, generator.uniform(-2, 2), int(generator.random() < 0.7)] if is_plastic else []
        )

    connections = [
        (kind, grid, grid, *genes(0)) for grid in grids for kind in ("reflexive", "local") if generator.random() < 0.6
    ]
    for place, target in enumerate(order[6:], 6):
        sources = order[: min(place, 9)]
        connections.append(("modulatory", str(generator.choice(sources)), target, *genes(-1.2)))
        connections.append(("activatory", str(generator.choice(sources[-3:])), target, *genes(-1.2)))
        connections.append(
            ("activatory", "wall", target, -0.3) if target in OUTPUTS else ("activatory", "noise", target, 0.4)
        )
        connections.append(
            ("activatory", "wall" if target in grids else str(generator.choice(list(grids))), target, *genes(-1.2))
        )
    return genome_file(grids, connections)


def reference_players(content, mazes, episodes, task):
    """For each episode, the reference as a function of the moves that are forced on it, by step."""
    times = np.arange(maze.longest(episodes, task), dtype=np.int32)
    noise = np.asarray(
        jax.vmap(lambda state: jax.vmap(lambda time: task.observe(state._replace(time=time)).noise)(times))(episodes)
    )

    def play(index, condition, forced):
        one, moves = take(mazes, index), np.array([forced.get(time, -1) for time in times])
        cells = (one.start, one.goal, one.sites[condition - 1], one.approaches[condition - 1])
        marks = [divmod(int(cell), 7) for cell in cells]
        marks[2:] = marks[2:] if condition else [(-1, -1)] * 2
        rest = (noise[index], task.exploration, task.settling, moves, task.coordinates == "own")
        return reference.episode(*reference.unpack(content), one.open, *marks, *rest)

    return [partial(play, *pair) for pair in enumerate(episodes.layout.condition.tolist())]


def tips_needed(play, found):
    """How many near-ties must go the other way for the reference to give this result. Ties at -1 or 1 are real."""
    plans = [{}]
    for tips in range(4):
        results = [play(forced) for forced in plans]
        if any(np.allclose(result[:3], found, rtol=0, atol=1e-6) for result in results):
            return tips
        plans = [
            forced | {time: move}
            for forced, result in zip(plans, results, strict=True)
            for time, outputs in enumerate(result[4])
            for move in np.flatnonzero(np.isclose(outputs, outputs.max(), rtol=0, atol=3e-7))
            if time > max(forced, default=-1) and move != outputs.argmax() and abs(outputs[move]) != 1
        ]
    return np.inf


def tips_in(scores, contents, mazes, episodes, task):
    by_genome = zip(contents, np.stack(scores.by_episode, -1), strict=True)
    return np.array(
        [[*map(tips_needed, reference_players(x, mazes, episodes, task), found, strict=True)] for x, found in by_genome]
    )


@pytest.mark.slow
def test_both_schedules_follow_the_reference_on_random_genomes(key, pool):
    mazes, contents = take(pool, slice(6)), [random_file(seed) for seed in range(30)]
    episodes = SHORT.begin(key, mazes, np.arange(6) % 3)
    genomes = stacked([from_document(content).genome for content in contents])
    for schedule in ("tuned", "batched"):
        scores = maze.score(genomes, episodes, SHORT, schedule)
        assert len(np.unique(scores.by_episode.coverage)) > 20 and scores.valid.all()
        tips = tips_in(scores, contents, mazes, episodes, SHORT)
        assert np.isfinite(tips).all() and (tips == 0).mean() >= 0.97, (schedule, tips[tips > 0])


@pytest.mark.slow
def test_own_coordinates_follow_the_reference_and_a_built_network_keeps_them(key, pool):
    task, witness = SHORT.model_copy(update={"coordinates": "own"}), document("maze-own-coordinates")
    mazes, contents = take(pool, slice(6)), [witness, *map(random_file, range(7))]
    episodes, genomes = task.begin(key, mazes, np.arange(6) % 3), [from_document(x).genome for x in contents]
    assert task.observe(take(episodes, 0)).cell == -1
    for schedule in ("tuned", "batched"):
        scores = maze.score(stacked(genomes), episodes, task, schedule)
        assert (tips_in(scores, contents, mazes, episodes, task) == 0).mean() >= 0.95, schedule
    task = maze.Task(coordinates="own")
    assert maze.evaluate(key, stacked([genomes[0], WITNESS] * 4), pool, task, 32).success.tolist() == [1, 0] * 4
    trace = maze.trace(genomes[0], task.reset(key, take(pool, 0), 0)[0], task.exploration, task)
    assert maze.map_match(trace.local[-1, 2], pool.open[0]) == 1


def test_a_grown_world_starts_from_the_narrower_ones_champion_without_lessons(key, monkeypatch):
    monkeypatch.setattr("evorep.maze.model.POOLS", {"training": 8, "validation": 8})
    model = maze.Maze(world=9, growth=(7,), exploration_steps=200, mazes=4)
    narrow, wide = model.stages(Recipe(name="x", curriculum=True), 5)
    assert [(x.name, x.generations) for x in (narrow, wide)] == [("width-7", 2200), ("maze", 5)]
    first = narrow.begin(model.prepare(0, None), None)
    second = wide.begin(first, WITNESS)
    assert_same(wide.found(key, second), WITNESS)
    lesson, real = narrow.sample(key, first, 0), wide.sample(key, second, 0)
    assert (lesson.time == 150 - 40).all() and lesson.layout.walls.shape == (4, 2 * 49)
    assert real.layout.condition.tolist() == [0, 0, 1, 2] and real.layout.walls.shape == (4, 2 * 81)


def test_only_steps_that_would_repeat_are_skipped(key, pool):
    """The first two push against a wall until a slow change within them makes them turn away."""
    pushing = ("activatory", "wall", "explore", 0.7)
    charging = [("activatory", "wall", "g", 0.01), ("reflexive", "g", "g", 1), ("activatory", "g", "explore", -1)]
    learning = [("modulatory", "bias", "explore", 1), ("activatory", "wall", "explore", -1, [FACTORS[3]], 0.04, 0)]
    contents = [genome_file({"g": 3}, [pushing, *charging]), genome_file({}, [pushing, *learning])]
    for content in map(random_file, range(10)):
        contents.append(content | {"connections": [x for x in content["connections"] if x["from"] != "noise"]})
    task, mazes = maze.Task(exploration_steps=31, sub_steps=4), take(pool, slice(3))
    episodes = task.begin(key, mazes, np.arange(3))
    scores = maze.score(stacked([from_document(content).genome for content in contents]), episodes, task)
    assert (scores.by_episode.coverage[:2] * mazes.open.sum((1, 2))[None] > 1.5).all()
    assert not tips_in(scores, contents, mazes, episodes, task).any()


def test_a_trace_is_the_references_path(key, pool):
    task, mazes = maze.Task(exploration_steps=70, sub_steps=8), take(pool, slice(1))
    episodes = task.begin(key, mazes, np.array([2]))
    record = maze.trace(WITNESS, take(episodes, 0), maze.longest(episodes, task), task)
    success, _, _, path, _ = reference_players(document("maze-witness"), mazes, episodes, task)[0]({})
    assert success == record.result.success == 1 and record.cell[~record.done].tolist() == path
    assert maze.map_match(record.local[69, 2], mazes.open[0]) == 1
    assert 0.3 < np.mean([maze.map_match(record.local[69, 2], other) for other in pool.open[1:40]]) < 0.65
    assert maze.map_match(np.ones((4, 7, 7)), mazes.open[0]) == 0.5
    assert maze.map_match(1 - record.local[69, 2], mazes.open[0]) == 0


def without(genome, *slots):
    return genome._replace(active=genome.active & ~np.isin(np.arange(36), slots))


@pytest.mark.parametrize(
    ("genome", "success", "tolerance"),
    [
        (WITNESS, [1, 1, 1], 0),
        (without(WITNESS, 8, 9), [0, 0, 0], 0.005),
        (without(WITNESS, 7), [0, 0, 0], 0.005),
        (without(WITNESS, 9), [1, 0, 0], 0),
        (maze.load(FIXTURES / "maze-evolved.json").genome, [1, 1, 1], 0.005),
        (maze.load(champion("best-maze")).genome, [1, 1, 1], 0.005),
        (maze.load(FIXTURES / "maze-unsolved.json").genome, [0.521, 0.450, 0.118], 0.08),
    ],
    ids=["witness", "modulation cut", "local cut", "wall modulation cut", "evolved", "shipped", "unsolved"],
)
def test_fixtures_and_lesions_score_as_known(key, pool, genome, success, tolerance):
    measured = trials.trial(genome, trials.batches(key, pool, maze.Task(), 2), maze.Task())
    np.testing.assert_allclose(measured[:3], success, atol=tolerance)


def test_lineages_stay_valid_tidy_and_within_their_room(key):
    network = maze.Network(grids=3, connections=7)
    mutate, genomes = jax.vmap(maze.grid_edits(network)), repeat(empty_genome(network), 200)
    for generation in range(30):
        genomes = jax.device_get(mutate(jax.random.split(jax.random.key(generation), 200), genomes))
    assert jax.vmap(maze.is_valid)(genomes).all()
    assert set(genomes.kind[genomes.active]) == {0, 1, 2, 3} and len(set(genomes.factors[genomes.active])) == 13
    assert (genomes.active & (genomes.kind < 2)).sum(1).max() == 7 and set(genomes.size.ravel()) == {0, 1, 3, 7}
    for index in range(200):
        content = to_document(maze.Specimen(take(genomes, index)))
        assert to_document(from_document(content)) == content
        between = [x for x in content["connections"] if x["from"] != x["to"]]
        assert {x["name"] for x in content["grids"]} <= {x["from"] for x in between} & {x["to"] for x in between}


@pytest.mark.parametrize(
    ("mechanisms", "kinds"), [({"lag": False}, {0, 1}), ({"modulation": False}, {0, 2, 3}), ({}, {0, 1, 2, 3})]
)
def test_mutation_keeps_to_the_mechanisms_allowed_and_modulates_inner_plasticity(key, mechanisms, kinds):
    mutate = jax.vmap(maze.grid_edits(maze.Network(**mechanisms), again=0.0, large=1.0, modulate=True))
    genomes = repeat(empty_genome(), 300)
    for generation_key in jax.random.split(key, 4):
        genomes = jax.device_get(mutate(jax.random.split(generation_key, 300), genomes))
    assert set(genomes.kind[genomes.active]) == kinds and set(genomes.size.ravel()) == {0, 7}
    assert genomes.factors[genomes.active].any() == (1 in kinds)
    for genome in (take(genomes, index) for index in range(300)):
        learning, modulated = (
            set(genome.target[genome.active & mask])
            for mask in ((genome.kind > 1) & (genome.factors > 0), genome.kind == 1)
        )
        assert learning <= modulated


def test_an_activation_peak_is_placed_among_the_open_cells():
    is_open = np.array([[1, 1, 1], [0, 1, 0], [0, 1, 0]], bool)
    activations = np.array([[0, -2, 0], [9, 1, 0], [0, 2, 0]])  # the 9 is in a wall
    assert activation_peak(activations, is_open, 7) == {"t_split": 0.5, "goal": 0.5, "t_split_by_chance": 0.2}


def test_a_saved_genome_loses_no_bit(tmp_path):
    specimen = maze.load(FIXTURES / "maze-unsolved.json")
    maze.save(tmp_path / "g.json", specimen)
    assert json.loads((tmp_path / "g.json").read_text()) == document("maze-unsolved")
    assert_same(maze.load(tmp_path / "g.json").genome, specimen.genome)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: x["connections"][0].update(to="nowhere"), r"connections\[0\]: there is no grid 'nowhere'"),
        (
            lambda x: x["connections"][6].update({"from": "map", "to": "target"}),
            r"connections\[6\]: .* against the order",
        ),
        (lambda x: x["connections"][1].update(weight=-0.5), r"connections\[1\]: a reflexive"),
        (lambda x: x["connections"][1].update(weight=float("inf")), r"connections\[1\].weight"),
        (lambda x: x["connections"].append(x["connections"][1]), r"connections\[11\]: .* already"),
        (lambda x: x["connections"].extend([x["connections"][0]] * 20), "28 are too many"),
        (lambda x: x["connections"][7]["plasticity"].update(factors=["activation_pre"]), r"connections\[7\]: a rule"),
        (lambda x: x["grids"][0].update(size=5), r"grids\[0\].size"),
        (lambda x: x["grids"][1].update(name="\x1b[2J"), r"grids\[1\].name"),
        (lambda x: x["grids"][1].update(name="wall"), r"grids\[1\].name"),
    ],
)
def test_faults_in_a_genome_file_are_placed(tmp_path, damage, message):
    damage(content := document("maze-witness"))
    (tmp_path / "g.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        maze.load(tmp_path / "g.json")


ACT, MOD, RULE = "activatory", "modulatory", (["modulation_post"], 1.0, 0)
CHAIN = [(ACT, "bias", "a", 1.0), (ACT, "b", "exploit", 1.0)]
KEEP_A, KEEP_B = ("reflexive", "a", "a", 1.0), ("reflexive", "b", "b", 1.0)


@pytest.mark.parametrize(
    ("connections", "expected"),
    [
        ([*CHAIN, KEEP_A, KEEP_B, (ACT, "a", "b", 1.0)], {"activation_to_activation"}),
        ([*CHAIN, KEEP_A, (MOD, "a", "b", 1.0), (ACT, "wall", "b", 1.0, *RULE)], {"activation_to_weights"}),
        ([*CHAIN, KEEP_B, (MOD, "goal", "b", 1.0), (ACT, "wall", "b", 1.0, *RULE)], {"weights_to_activation"}),
        (
            [
                CHAIN[1],
                (ACT, "bias", "a", 1.0, *RULE),
                (MOD, "goal", "a", 1.0),
                (MOD, "a", "b", 1.0),
                (ACT, "wall", "b", 1.0, *RULE),
            ],
            {"weights_to_weights"},
        ),
        ([*CHAIN, KEEP_A, (ACT, "a", "b", 1.0)], set()),  # one locus
        ([*CHAIN, KEEP_A, KEEP_B, (ACT, "a", "exploit", 1.0), (ACT, "wall", "b", 1.0)], set()),  # side by side
        ([CHAIN[0], KEEP_A, KEEP_B, (ACT, "a", "b", 1.0)], set()),  # reaches no output
        ([*CHAIN, KEEP_B, (ACT, "wall", "b", 1.0, ["modulation_post"], 1.0, 1)], set()),  # never modulated
    ],
)
def test_second_order_circuits_are_told_apart(connections, expected):
    found = maze.second_order_circuits(from_document(genome_file({"a": 7, "b": 7}, connections)).genome)
    assert {name for name, pairs in found.items() if pairs} == expected
