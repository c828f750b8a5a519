"""Every key of the schema, for each task and command, changes what is computed or is refused."""

import hashlib
from unittest import mock

import jax
import numpy as np
import pytest
import yaml
from helpers import ROOT, summary
from jax.extend.core import jaxprs_in_params

from evorep import Findings, maze, social
from evorep.cli import run
from evorep.core.settings import flattened
from evorep.evolution import Recipe
from evorep.runs import checkpoint, launch
from evorep.runs.config import Config, Job, parse
from evorep.runs.layout import lay_out

MODELS = {"social": (social.Social, "best-second-order"), "maze": (maze.Maze, "best-maze")}
OTHERS = {
    "task.partner": "paper0",
    "task.dynamics": "rotated",
    "search.training": "{network:gru,units:4}",
    "task.rule": "my_lab.hebbian",
    "task.drawing": "maze.txt",
    "task.world": 9,
    "task.shortest_route": 10,
    "task.order": 1,
    "task.coordinates": "own",
    "task.growth": "[9]",
    "task.stop_at": 0.5,
    "search.name": "paper",
    "search.race": "[{after:0.5,keep:0.5}]",
    "search.selection._target_": "my_lab.climbers",
    "search.selection.group_size": 4,
    "search.mutation._target_": "evorep.social.paper_mutation",
    "distributed": "{}",
    "objective": "episodes",
    "devices": 1,
    "batch": 2,
}
FELT_AT_RUN_TIME = ("log_every", "checkpoint_seconds", "objective", "analysis")


def another(key, value):
    if key in OTHERS:
        return OTHERS[key]
    if value is None or isinstance(value, bool):
        return 12 if value is None else not value
    return value / 2 or 0.5 if isinstance(value, float) else 2 * value or 1


def digest(*parts):
    """Of traced programs with their kernels' settings, and of data."""
    total = hashlib.sha256()

    def add(part):
        if hasattr(part, "eqns"):
            for equation in part.eqns:
                total.update(repr(getattr(equation.params.get("call"), "settings", "")).encode())
                for inner in jaxprs_in_params(equation.params):
                    add(inner)
        else:
            total.update(np.asarray(part).tobytes() if hasattr(part, "shape") else repr(part).encode())

    for part in parts:
        if hasattr(part, "jaxpr"):
            add(str(part)), add(part.jaxpr)
        else:
            jax.tree.map(add, part)
    return total.hexdigest()


def episodes_of(model):
    """As the analysis draws them."""
    if isinstance(model, maze.Task):
        return [(model.exploration, model.settling, model.route_lengths, model.world, model.grid_width)]
    tasks = (
        social.Task(**{x: getattr(model, x) for x in social.Task.model_fields} | {"order": order}) for order in (1, 2)
    )
    return [model.order, *(jax.make_jaxpr(task.sample)(jax.random.key(0), social.paper_partner()) for task in tasks)]


def what_a_run_computes(config):
    job, parts = Job(config), []
    context = job.prepare(config.seed)
    for loop in job.loops:
        stage, review = loop.stage, loop.stage.review
        begun = stage.begin(context, None)
        state = jax.eval_shape(loop.start, np.uint32(0), begun)
        parts += [jax.make_jaxpr(loop.start)(np.uint32(0), begun), jax.make_jaxpr(loop.advance)(state, 1), begun]
        parts += [stage.generations, review and review._replace(validate=None)]
    placed = lay_out(job, config.replicates)
    labels = (config.search.name, config.search.version, config.seed, config.replicates)
    return digest(*parts, *episodes_of(job.model), getattr(job.model, "test_mazes", 0), labels, repr(placed))


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.slow
def test_every_key_of_run(evorep, monkeypatch, task):
    found = []

    def start(config, folder, label, is_alone, typed):
        launch.plan(Job(config), folder, typed)
        found.append(what_a_run_computes(config))
        return [folder]

    monkeypatch.setattr(launch, "start", start)
    monkeypatch.setattr("evorep.maze.model.POOLS", {"training": 8, "validation": 8})
    monkeypatch.setattr("jax.distributed.initialize", mock.Mock(side_effect=ValueError("There is no cluster.")))
    base = ["run", f"task={task}", "replicates=4"]
    assert evorep(*base)[0] == evorep(*base)[0] == 0 and found[0] == found[1]
    listed = flattened(yaml.safe_load(evorep("run", "--cfg", "job", *base[1:])[1]))
    schema = flattened({"search": Recipe(name="fast").model_dump(exclude={"selection", "mutation"})}) | listed
    assert {key.split(".")[0] for key in schema} == {*Config.model_fields}
    for key in schema.keys() - {"task._target_", *FELT_AT_RUN_TIME}:
        value = MODELS[task][1] if key == "init" else another(key, schema[key])
        status, _, err = evorep(*base, *f"{'+' * (key not in listed)}{key}={value}".split())
        assert (status == 2 and err.count("\n") == 1) or (status == 0 and found[-1] != found[0]), (key, err)


@pytest.mark.parametrize("command", ["evaluate", "analyze"])
@pytest.mark.parametrize("task", MODELS)
def test_every_key_of_evaluate_and_analyze(evorep, monkeypatch, tmp_path, task, command):
    (model, champion), found = MODELS[task], []

    def noted(key, subject, task=None, variables=None):
        rules = episodes_of(task or subject.task)
        found.append(digest(jax.random.key_data(key), subject.mazes if task is None else subject.partner, *rules))
        return Findings({})

    monkeypatch.setattr(f"evorep.{task}.analysis.findings.{command}", noted)
    (tmp_path / "maze.txt").write_text("SG")
    base = [command, champion, *["task.test_mazes=128"] * (task == "maze")]
    assert evorep(*base)[0] == evorep(*base, "output=page")[0] == 0 and found[0] == found[1]
    assert (tmp_path / "page" / "report.html").exists()
    for key, value in (flattened({"task": model().model_dump()}) | dict.fromkeys(Config.model_fields, 1)).items():
        status, _, err = evorep(*base[: 2 if "drawing" in key else 3], f"{key}={another(key, value)}")
        assert (status == 2 and err.count("\n") == 1) or (status == 0 and found[-1] != found[0]), (key, err)


BANDIT = ["run", "-cd", ROOT / "experiments/examples/conf", "task=bandit", "generations=20"]


def test_the_keys_that_are_felt_at_run_time(evorep, monkeypatch, tmp_path):
    saves, save, returned = [], checkpoint.save, []
    monkeypatch.setattr(checkpoint, "save", lambda folder, *rest: saves.append(folder.name) or save(folder, *rest))
    evolve = run._evolve
    monkeypatch.setattr(run, "_evolve", lambda *arguments: returned.append(evolve(*arguments)))
    assert evorep(*BANDIT, "hydra.run.dir=a")[0] == 0
    assert evorep(*BANDIT, "hydra.run.dir=b", "log_every=5", "checkpoint_seconds=0", "objective=episodes")[0] == 0
    assert [(tmp_path / name / "metrics.csv").read_text().count("\n") for name in "ab"] == [3, 6]
    assert saves.count("b") > saves.count("a")
    assert returned == [summary(tmp_path / "a")["reward"], summary(tmp_path / "b")["episodes"]]
    status, _, err = evorep(*BANDIT, "hydra.run.dir=c", "objective=rewrd")
    assert status == 2 and "try reward" in err and not (tmp_path / "c").exists()


def test_every_key_of_resume(evorep, monkeypatch):
    assert evorep(*BANDIT, "hydra.run.dir=r")[0] == 0
    configs = []
    monkeypatch.setattr(launch, "_execute", lambda job, *_: configs.append(flattened(job.config.as_data())) or [])
    assert evorep("resume", "r", "task._target_=my_lab.Bandit")[0] == 0
    for key, value in [x for x in configs[0].items() if x[0] != "distributed"]:
        changed = "my_lab.other" if isinstance(value, str) and key not in OTHERS else another(key, value or None)
        status, _, err = evorep("resume", "r", "task._target_=my_lab.Bandit", f"{key}={changed}")
        assert (status == 2 and err.count("\n") == 1) or (status == 0 and configs[-1][key] == changed), (key, err)


class Blindfolded(social.Social):
    def step(self, state, prediction):
        state, seen, outcome = super().step(state, prediction)
        return state, seen, outcome._replace(action=0 * outcome.action)


class Unhurried(maze.Maze):
    def reset(self, key, maze, condition):
        state, seen = super().reset(key, maze, condition)
        return state._replace(budget=state.budget + 100), seen


def test_a_subclass_brings_its_own_rules(key, monkeypatch):
    monkeypatch.setattr("evorep.maze.model.POOLS", {"training": 8, "validation": 8})
    sampled = []
    for name in ("Blindfolded", "Unhurried"):
        job = Job(parse({"task": {"_target_": f"test_settings.{name}"}, "search": {"name": "x"}, "generations": 1}))
        stage = job.loops[0].stage
        sampled.append(stage.sample(key, stage.begin(job.prepare(0), None), 0))
    assert not sampled[0].action.any() and (sampled[1].budget > 100).all()


def test_a_mazes_founders_come_from_the_chosen_mutation(key):
    def founders(large):
        recipe = Recipe(name="x", mutation={"_target_": "evorep.maze.grid_edits", "large": large})
        return jax.vmap(maze.Maze().stages(recipe, 1)[0].found, (0, None))(jax.random.split(key, 100), {})

    assert {*np.unique(founders(1.0).size)} == {0, 7} and 7 not in np.unique(founders(0.0).size)
