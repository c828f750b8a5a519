"""Checkpoints of every released format still open, and the real model's loop is the same however it is run."""

import shutil

import jax
import numpy as np
import pytest
from helpers import FIXTURES, assert_same, summary
from hydra.core.global_hydra import GlobalHydra

from evorep import InputError, social
from evorep.cli.hydra_adapter import composed
from evorep.evolution.devices import Placement
from evorep.runs import checkpoint, launch
from evorep.runs.config import Job, parse
from evorep.runs.folder import stored_header
from evorep.runs.run import Run


def opened(name, folder):
    shutil.copy(FIXTURES / f"checkpoint-1-{name}.npz", folder / "checkpoint.npz")
    return Run(folder, Job(parse(stored_header(folder).config)), print)


@pytest.mark.parametrize("name", ["social", "maze"])
def test_format_1_opens_whole(tmp_path, name):
    run = opened(name, tmp_path)
    with np.load(FIXTURES / f"checkpoint-1-{name}.npz") as stored:
        assert len(jax.tree.leaves(run.state)) == len(stored) - 1
        assert_same(run.state.search.genomes.weight, stored["state/search/genomes/weight"])
    assert run.generation == 3 and run.header.metrics.startswith("generation,")


def test_a_newer_format_is_refused(tmp_path):
    checkpoint.save(tmp_path, checkpoint.Header(format=checkpoint.FORMAT + 1, config={}, inputs=""), {}, None)
    with pytest.raises(InputError, match="newer evorep"):
        checkpoint.load(tmp_path)


@pytest.mark.parametrize("name", ["social", "maze"])
def test_a_run_of_0_2_0_resumes_and_records_the_change(tmp_path, name):
    before = opened(name, tmp_path)
    assert launch.resume(tmp_path, {"generations": 5}) == []
    found = summary(tmp_path)
    assert (found["status"], found["generations"]) == ("finished", 5)
    assert [platform["evorep"] for platform in found["platforms"]] == [before.header.platforms[0]["evorep"], "0.3.0"]
    assert (tmp_path / "metrics.csv").read_text().startswith(before.header.metrics)


def test_social_generations_are_the_same_in_chunks_on_two_devices_and_in_a_batch(tmp_path):
    run = opened("social", tmp_path)
    alone, shared = (Placement(run.loop, jax.devices()[:count]) for count in (1, 2))
    expected = alone.advance([run.state], [np.int32(40)])
    assert (expected[0].search.genomes.weight != run.state.search.genomes.weight).any()
    assert_same(shared.advance(shared.advance([run.state], [np.int32(11)]), [np.int32(40)]), expected)
    behind, batched = alone.advance([run.state], [np.int32(9)]), Placement(run.loop, jax.devices()[:1], batch=2)
    assert_same(batched.advance([run.state, *behind], [np.int32(9), np.int32(40)]), behind + expected)


def test_the_default_search_learns_the_first_order_task_from_nothing():
    GlobalHydra.instance().clear()
    job = Job(parse(composed(["task.order=1"])))
    (loop,), context = job.loops, job.prepare(0)
    state = loop.start(np.uint32(0), context)
    assert not state.search.genomes.active.any()
    state = jax.jit(loop.advance)(state, 300)
    scores = social.evaluate(jax.random.key(0), loop.candidates(state), context["partner"], task=job.model.task)
    assert scores.performance > 0.9
