"""Checkpoints of every released format still open, and the real model's loop is the same however it is run."""

import shutil

import jax
import numpy as np
import pytest
from helpers import FIXTURES, assert_same

from evorep import InputError
from evorep.evolution.devices import Placement
from evorep.runs import checkpoint
from evorep.runs.config import Job
from evorep.runs.folder import Run, stored_config


def opened(name, folder):
    shutil.copy(FIXTURES / f"checkpoint-1-{name}.npz", folder / "checkpoint.npz")
    return Run(folder, Job(stored_config(folder)), print)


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


def test_social_generations_are_the_same_in_chunks_and_on_two_devices(tmp_path):
    run = opened("social", tmp_path)
    alone, shared = (Placement(run.loop, jax.devices()[:count]) for count in (1, 2))
    expected = alone.advance([run.state], [np.int32(40)])
    assert (expected[0].search.genomes.weight != run.state.search.genomes.weight).any()
    assert_same(shared.advance(shared.advance([run.state], [np.int32(11)]), [np.int32(40)]), expected)
