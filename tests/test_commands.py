"""Both models through the commands, and what a user is told of mistakes."""

import json
import shutil

import jax
import psutil
import pytest
import reference_social as reference
import yaml
from helpers import FIXTURES, ROOT, summary

from evorep import maze, social
from evorep.evolution import Recipe
from evorep.model import numbers_in
from evorep.runs import launch
from evorep.runs.config import Job


@pytest.mark.slow
def test_the_papers_two_stages_with_a_rule_of_ones_own(evorep, tmp_path):
    small = ["task.mental_bits=3", "task.base_generations=1500", "generations=100", "task.order=1", "log_every=500"]
    status, out, err = evorep(
        "run", "search=paper", "task.partner=evolve", "task.rule=my_lab.hebbian", *small, "hydra.run.dir=r"
    )
    assert status == 0 and "r/report.html" in out, err
    network, genome, partner = social.load("r/champion.json")
    assert network.rule == "my_lab.hebbian" and reference.penalty(partner.tolist(), 4) == 0
    assert (reference.behaviour(network, genome) == partner).all()  # stabilising selection kept the base behaviour
    found = summary(tmp_path / "r")
    assert found["status"] == "finished" and found["generations"] == 100 and found["episodes"] == 100 * 160 * 8
    assert len(found["functional_importance"]) == len(found["by_order"]["2"]["correspondence_set_sizes"]) == 3
    assert {*social.Social(mental_bits=3).score_names(Recipe(name="x"))} <= {*numbers_in(found)}
    assert {path.stem for path in (tmp_path / "r/figures").glob("*.pdf")} == {
        *("curves", "episode", "circuit", "weights", "partner", "history")
    }

    status, out, _ = evorep("evaluate", "r", "seed=5", "--json", "task.rule=my_lab.hebbian")
    assert status == 0 and json.loads(out)["performance"] == pytest.approx(found["performance"], abs=0.02)


def test_a_maze_run_stops_when_solved_and_shows_its_map(evorep, tmp_path):
    start = [
        f"init={FIXTURES / 'maze-witness.json'}",
        "search.population=12",
        "task.mazes=16",
        "search.race=[]",
        "search.curriculum=false",
    ]
    status, _, err = evorep("run", "task=maze", *start, "task.test_mazes=128", "hydra.run.dir=r")
    found = summary(tmp_path / "r")
    assert status == 0 and found["generations"] == 25 and found["solved"], err
    assert list(found["success"]) == ["open", "short_blocked", "both_blocked"]
    assert found["map_match"] > 0.95 and found["map_match_control"] < 0.7 and found["circuits"]["weights_to_activation"]
    assert {*maze.Maze().score_names(Recipe(name="x"))} <= {*numbers_in(found)}
    moved = found["transplant"]
    assert moved["hosts"] > 24 and moved["with_the_map"]["donors"] == moved["with_all_else"]["own"] == 1
    assert sum(lesion["essential"] for lesion in found["lesions"]) >= 8
    assert (tmp_path / "r/report.html").read_text().count("data:image/") == 5

    (tmp_path / "m.txt").write_text("#...#\n#.#.#\nS.A.G\n")
    status, out, _ = evorep("evaluate", "best-maze", "task.drawing=m.txt", "--json")
    assert status == 0 and json.loads(out)["success"] == {"open": 1, "short_blocked": 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run typo=1", "typo: unknown key"),
        ("run +typo=1", "typo: unknown key"),
        ("run +task.typo=1", "task.typo: unknown key"),
        ("run +search.mutation.typo=1", "search.mutation.typo: unknown key"),
        ("run +search.fitness.typo=1", "search.fitness.typo: unknown key"),
        ("run task=chess", "task/chess"),
        ("run task.order=3", "task.order"),
        ("run -m task.order=1,3", "task.order"),
        ("run task.order=1,2", "multirun"),
        ("run task.flip_probability=nan", "task.flip_probability"),
        ("run generations=-1", "generations"),
        ("run generations=1e5", "generations"),
        ("run search=paper search.population=100", "multiple"),
        ("run task.partner=missing.csv", "missing.csv"),
        ("run task.partner=own", "init="),
        ("run task.partner=own init=best-second-order", "nothing to learn"),
        ("run init_generation=5", "add init=RUN"),
        ("run task=maze task.growth=[7]", "stay below task.world"),
        ("run task=maze +search.cost_halving=5", "does not use it"),
        ("run task.partner=tandem +search.cost_halving=5", "keeps the cost"),
        ("evaluate best-maze generation=5", "has no history"),
        ("run task.hidden=1", "search=small_edits"),
        ("run task.mental_bits=5", "task.partner=random"),
        ("run task.partner=evolve task.actions=2", "task.actions"),
        ("run task.rule=nowhere.rule", "cannot import"),
        ("run devices=99", "devices"),
        ("run init=FIXTURES/maze-witness.json", "model"),
        ("run init=FIXTURES/social-first-order.json task.hidden=8", "task.hidden"),
        ("run task=maze task.world=8", "task.world"),
        ("run task=maze task.order=1", "task.order: unknown key"),
        ("evaluate missing.json", "missing.json"),
        ("evaluate .", "champion.json"),
        ("evaluate FIXTURES/social-first-order.json task.typo=1", "task.typo"),
        ("evaluate FIXTURES/social-first-order.json task.actions=5", "task.actions"),
        ("analyze FIXTURES/maze-witness.json task.drawing=FIXTURES/maze-witness.json", "limit"),
        ("resume .", "holds no run"),
        ("resume . seed=3", "seed"),
        ("run task=maze search=small_edits", "no such search"),
        ("run search=paper search.fitness.accuracy=0", "every weight is 0"),
        ("run search.name=paper", "only a label"),
        ("run +search.patience=10", "search.patience: has no effect"),
        ("run +search.curriculum=true", "search.curriculum: has no effect"),
        ("run task.base_attempts=2", "only task.partner=evolve"),
        ("run task.partner=evolve task.base_hidden=30", "task.base_hidden: has no effect"),
        ("run init=best-second-order search.blank_founders=false", "search.blank_founders: has no effect"),
        ("run init=best-second-order task.transmitters=false", "has some"),
        ("run task=maze init=best-maze task.lag=false", "uses lag"),
        ("run task=maze init=best-maze task.modulation=false", "uses modulation"),
        ("run -cd EXAMPLES task=bandit +search.repeats=2", "search.repeats: has no effect"),
        ("run -cd EXAMPLES task=bandit search=paper", "no such search"),
        ("run -cd EXAMPLES task=bandit init=best-maze", "init: has no effect"),
        ("run -cp EXAMPLES", "add a folder to it with -cd"),
        ("run objective=performnce", "try performance"),
        ("run task=maze objective=status", "no number 'status'"),
        ("run -m seed=0,1 devices=99", "devices"),
        ("run launcher=local seed=0,1 devices=99", "devices"),
        ("run -m task.order=1,2 task.connections=20000 task.rounds=1000", "GB are free"),
        ("evaluate best-maze task.lag=false", "only evolution uses it"),
        ("evaluate best-maze task.world=31 task.test_mazes=99968", "GB are free"),
        ("analyze best-second-order task.rounds=1000 task.learning_rounds=1000", "GB are free"),
        ("report nowhere", "no such folder"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(evorep, tmp_path, monkeypatch, arguments, message):
    if arguments.startswith("run"):
        monkeypatch.setattr(jax._src.compiler, "compile_or_get_cached", lambda *_, **__: pytest.fail("compiled"))
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(psutil.Process().memory_info().rss // 2**20 + 4000))
    examples = str(ROOT / "experiments/examples/conf")
    status, _, err = evorep(
        *(x.replace("FIXTURES", str(FIXTURES)).replace("EXAMPLES", examples) for x in arguments.split())
    )
    assert status == 2 and err.count("\n") == 1 and message in err, err
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(("name", "model"), [("social", social.Social), ("maze", maze.Maze)])
def test_the_task_files_list_every_setting_with_its_default(name, model):
    listed = yaml.safe_load((ROOT / "conf" / "task" / f"{name}.yaml").read_text())["task"]
    assert listed == {"_target_": f"evorep.{name}.{model.__name__}"} | model().model_dump(mode="json")


@pytest.mark.parametrize(
    ("name", "jobs", "episodes"),
    [
        ("paper_social", 10, 1536e6),
        ("hypothesis", 10, 3000 * (64 * 16 + 8 * 48)),
        ("best_social", 1, 12_000 * (64 * 16 + 16 * 48 + 4 * 192)),
        ("unbiased_social", 1, 30_000 * (64 * 16 + 8 * 48)),
        ("large_social", 1, 10_000 * (64 * 16 + 8 * 48 + 2 * 192)),
        ("large_maze", 1, 400 * (100 * 16 + 12 * 48) + 80 * 1536),
        ("paper_maze", 1, 5000 * (100 * 16 + 20 * 48) + 200 * 1536),
    ],
)
def test_presets_compose(evorep, monkeypatch, name, jobs, episodes):
    configs = []
    monkeypatch.setattr(launch, "start", lambda config, folder, *_: configs.append(config) or [folder])
    status, _, err = evorep("run", f"experiment={name}")
    assert (status, len(configs)) == (0, jobs), err
    assert episodes == Job(configs[-1]).loops[-1].episodes_used(configs[-1].generations)


def test_a_genome_is_scored_on_its_own_task_and_output_says_which(evorep, tmp_path):
    def scored(*arguments):
        status, out, err = evorep("evaluate", *arguments, "--json")
        assert status == 0, err
        return json.loads(out)["task"]["order"], round(json.loads(out)["performance"], 1)

    assert scored("best-first-order") == (1, 1) and scored("best-first-order", "task.order=2") == (2, 0.4)
    assert "since the genome file names none" in evorep("evaluate", FIXTURES / "social-first-order.json")[1]
    assert (
        evorep(
            "run",
            "init=best-first-order",
            "task.partner=paper2",
            "task.order=1",
            "generations=1",
            "hydra.run.dir=é=1 (a)",
        )[0]
        == 0
    )
    run = tmp_path / "é=1 (a)"
    assert scored(shutil.copy(run / "champion.json", "seed=1000.json")) == scored(run / "checkpoint.npz") == (1, 1)
    assert evorep("run", "--cfg", "job", "init=seed=1000.json")[1].count("init: seed=1000.json") == 1

    # As 0.2.0 wrote it, so that only the run's other files know the task.
    old = json.loads((run / "champion.json").read_text()) | {"version": 1}
    (run / "champion.json").write_text(json.dumps({key: value for key, value in old.items() if key != "task"}))
    (run / "metrics.csv").write_text("\ufeff" + (run / "metrics.csv").read_text().replace(",", ";"))
    config = (run / "config.yaml").rename(tmp_path / "config.yaml")
    assert scored(run) == scored(run / "champion.json") == (1, 1)
    for checkpoint in run.glob("checkpoint*"):
        checkpoint.unlink()
    assert "tells its task" in evorep("evaluate", run)[2]
    config.rename(run / "config.yaml")
    assert scored(run) == (1, 1)
    assert "Hydra would ignore it" in evorep("run", "-cd", run, "-cn", "config")[2]


@pytest.mark.slow
def test_where_nothing_can_be_told_no_verdict_is_given(evorep, tmp_path):
    (tmp_path / "same.csv").write_text("0,1,2,3,0,1\n" * 16)
    assert "nothing to learn" in evorep("run", "task.partner=same.csv")[2]
    found = json.loads(evorep("evaluate", "best-second-order", "task.partner=same.csv", "--json")[1])
    assert found["performance"] is None and found["accuracy"] > 0
    for flips, verdict in ((0, None), (1, True)):
        found = json.loads(evorep("analyze", "best-second-order", f"task.flip_probability={flips}.0", "--json")[1])
        assert [found["second_order_learning"][x]["passed"] for x in ("network", "ideal_observer")] == [verdict] * 2


def test_tab_completion_offers_keys(evorep, monkeypatch):
    assert evorep("run", "-sc", "install=bash")[1].rstrip().endswith("hydra_bash_completion evorep")
    monkeypatch.setenv("COMP_LINE", "evorep run task.or")
    assert evorep("-sc", "query=bash")[1] == "task.order=\n"
