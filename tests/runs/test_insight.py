"""A report's finding and figures, a run's history, and runs from Python."""

import itertools
import json
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import FIXTURES, ROOT, outcome, summary, wired
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import evorep as package
from evorep import maze, social
from evorep.maze.analysis.diagram import genome_height
from evorep.reports import finding, timeline
from evorep.reports.records import Record
from evorep.social.analysis import story, story_figures

BANDIT = ("-cd", str(ROOT / "experiments/examples/conf"), "task=bandit", "generations=40", "log_every=10")
TRUSTED = "task._target_=my_lab.Bandit"


def sweep(score, **levels):
    configs = [dict(zip(levels, values, strict=True)) for values in itertools.product(*levels.values())]
    shown = {"headline": {"score": "score"}}
    return [Record(Path(), x, {"status": "finished", "score": score(**x)}, shown, {}) for x in configs]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ({"size": [1, 2], "seed": range(6)},
         r"from 0.12 to 0.22, a change of \+0.10 \(.*\), p = 0.031\. That is over 6"),
        ({"size": [4, 1, 2], "seed": range(6)}, r"ranges from 0.12 \(.*\) at 1 to 0.42 \(.*\) at 4\. "),
        ({"size": [3], "seed": range(6)}, r"At the end, score is 0.32 \(0\.\d\d to 0\.\d\d\)\. That is over 6 seeds"),
        ({"size": [1, 2], "seed": [0]}, r"from 0.10 to 0.20\. One seed is a demonstration"),
    ],
)  # fmt: skip
def test_the_finding_is_made_from_the_numbers(levels, expected):
    runs = sweep(lambda size, seed: size / 10 + 0.04 * (seed % 2), **levels)
    runs.append(Record(Path(), runs[0].config | {"seed": 99}, {"status": "failed", "score": 1.0}, {}, {}))
    assert re.search(expected, finding.lead(runs)), finding.lead(runs)


def test_a_length_that_follows_another_key_neither_leads_nor_parts_the_pairs():
    runs = sweep(lambda generations, size, seed: size / 10, generations=[10, 20], size=[1, 2], seed=range(6))
    tied = [run for run in runs if run.config["generations"] == 10 * run.config["size"]]
    assert re.match(r"From size=1 to size=2, .* over 6 paired seeds", finding.lead(tied))
    assert finding.lead(runs).startswith("From generations=10 to generations=20")


def test_a_numeric_key_is_an_axis_with_intervals():
    runs = sweep(lambda size, kind, seed: size / 10 + seed / 100, size=[4, 1, 2], kind=["a", "$b$"], seed=range(5))
    axes = finding.plot(runs).axes[0]
    assert axes.get_xlabel() == "size" and len(axes.lines) == 2
    assert np.diff(axes.lines[0].get_xdata()) == pytest.approx([1, 2])
    assert axes.lines[0].get_ydata() == pytest.approx([0.12, 0.22, 0.42])
    lows, highs = np.array(axes.collections[1].get_segments())[..., 1].T
    assert (lows < [0.12, 0.22, 0.42]).all() and (highs > [0.12, 0.22, 0.42]).all()


@pytest.mark.parametrize(("levels", "since"), [([0, 1, 0, 0.5, 1], 30), ([1] * 5, 0), ([1, 1, 1, 1, np.nan], None)])
def test_a_trait_appears_once_it_stays(levels, since):
    assert timeline.appearance([0, 10, 20, 30, 40], np.array(levels), 0.5) == since


def test_cells_show_what_writes_and_reads_them(key):
    """One cell is written by environment 0 with action 1 or 2, and read there. Another has no effect."""
    network, partner = social.Network(), social.paper_partner()
    links = [(1, 20, -1, 43, 0.0), (10, 43, 17, -1, -1.0), (10, 43, 18, -1, 1.0), (20, 46, 10, -1, 1.0)]
    genome = wired(network, [*links, (1, 21, -1, 43, 0.0)])
    lived = story.lives(key, genome, partner, network, social.Task())
    first, idle = story.cells(genome, genome, partner, network, lived, np.eye(4, 200, dtype=bool))
    assert (first.slot, first.bits, idle.bits) == (0, [0], []) and not idle.reads.any()
    assert np.sign(np.nan_to_num(first.writes)).tolist() == [[0, -1, 1, 0], *[[0] * 4] * 5]
    assert np.isnan(first.writes[1, 1]) and first.reads[0].tolist() == [-0.5, -0.5, 1.5, -0.5]
    assert (lived.prediction == 2)[lived.environment == 0].tolist() == (lived.state[..., 0] > 0)[
        lived.environment == 0
    ].tolist()
    means = -(np.arange(16)[:, None] & 1) * np.ones(200)  # so it is low where bit 0 is 1
    found = social.Representation(0, 0, np.eye(4, 200, dtype=bool), means)
    assert (story_figures.oriented(lived, found, 0)[0] == (1 - lived.state[0, :, 0]) / 2).all()


@pytest.mark.parametrize("name", ["best-maze", FIXTURES / "maze-unsolved.json", FIXTURES / "maze-own-coordinates.json"])
def test_nothing_in_a_maze_diagram_lies_over_anything_else(name):
    specimen = maze.load(name)
    canvas = FigureCanvasAgg(figure := Figure((8, genome_height(specimen))))
    maze.plot_genome(axes := figure.add_axes((0, 0, 1, 1)), specimen)
    canvas.draw()
    parts = [getattr(x, "arrow_patch", None) or x.get_bbox_patch() or x for x in axes.texts]
    assert sum(not isinstance(x, Text) for x in parts) == 2 * specimen.genome.active.sum()
    boxes = [part.get_window_extent() for part in parts]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_an_analysis_that_was_skipped_is_made_later_as_it_would_have_been(evorep, tmp_path):
    for name, more in (("now", ()), ("later", ("analysis=false",))):
        assert evorep("run", *BANDIT, "replicates=2", *more, f"hydra.run.dir={name}")[0] == 0
    assert not [*tmp_path.glob("later/**/*.html"), *tmp_path.glob("later/**/*.png")]
    assert package.load_runs("later").reward.tolist() == package.load_runs("now").reward.tolist()
    assert evorep("analyze", "later")[0] == 2  # it names code
    assert evorep("analyze", "later", TRUSTED)[0] == 0
    assert outcome(tmp_path / "later/seed-1") == outcome(tmp_path / "now/seed-1")
    page = (tmp_path / "later/report.html").read_text()
    assert page.index("At the end, reward is") < page.index("<img") < page.index("<table") and "seed-1/report" in page
    assert "none of its runs awaits" in evorep("analyze", "later", TRUSTED)[2]


def test_a_runs_history_can_be_scored_drawn_and_started_from(evorep, tmp_path):
    assert evorep("run", "task.order=1", "generations=300", "analysis=false", "hydra.run.dir=r")[0] == 0
    early, late = (json.loads(evorep("evaluate", "r", f"generation={x}", "--json")[1]) for x in (49, 10**6))
    assert (early["generation"], late["generation"]) == (0, 300) and early["performance"] < 0.4 < late["performance"]
    assert "the champion of generation 100, the nearest" in evorep("evaluate", "r", "generation=51")[1]

    assert "or analysis=true" in evorep("run", "task.order=1", "analysis=false", "objective=interchange")[2]

    starting = ("task.order=1", "generations=0", "analysis=false", "hydra.run.dir=s")
    assert "generation 100 of r" in evorep("run", "init=r", "init_generation=120", *starting)[2]
    kept, last, started = (
        package.load_champions(x, generation=y).iloc[0] for x, y in (("r", 100), ("r", None), ("s", None))
    )
    assert jax.tree.all(jax.tree.map(np.array_equal, kept.genome, started.genome))
    assert not np.array_equal(kept.genome.weight, last.genome.weight)
    curves = package.load_curves("r", "s")
    assert curves.generation.tolist() == [0, 100, 200, 300, 0] and curves.generations.tolist() == [300] * 4 + [0]

    shutil.copytree("r", "old", ignore=shutil.ignore_patterns("*.zst"))
    assert "runs of version 0.2.0 kept none" in evorep("evaluate", "old", "generation=5")[2]
    model, found = social.Social(order=1, partner="file"), package.Findings({})
    (picture,) = timeline.with_history(found, tmp_path / "r", model, jax.random.key(0)).pictures
    assert re.search("at 4 of the logged .* bit 0 from generation [123]00", picture.caption), picture.caption
    assert "has no history" in timeline.with_history(found, tmp_path / "old", model, None).tables[0].note


def test_a_sweep_starts_from_python_and_its_mistakes_are_raised(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = package.run(*BANDIT, "task.better_arm_pays=0.6,0.9", "analysis=false", folder="é 1.10", quiet=True)
    assert runs.attrs["swept"] == ["task.better_arm_pays"] and runs["task.better_arm_pays"].tolist() == [0.6, 0.9]
    assert runs.reward.tolist() == [summary(tmp_path / "é 1.10" / job)["reward"] for job in "01"]
    assert [len(champion["genes"]) for champion in package.load_champions("é 1.10")] == [2, 2]
    with pytest.raises(package.InputError, match=r"task\.ordr: unknown key"):
        package.run("task.ordr=1")
