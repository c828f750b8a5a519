"""The genome that counts, the edits that go beyond the default search, and the pins of the published searches."""

import hashlib

import jax
import numpy as np
import pytest
from helpers import FIXTURES, wired

from evorep import repeat, social, take
from evorep.cli.hydra_adapter import composed
from evorep.plastic.local_edits import LocalEdits
from evorep.runs.config import Job, parse

NETWORK = social.Network()
CELL = [(1, 20, -1, 43, 0.0), (10, 43, 16, -1, 1.0), (20, 44, 10, -1, 1.0)]


def children(mutate, genome, count=500):
    keys = jax.random.split(jax.random.key(0), count)
    return jax.device_get(jax.vmap(mutate)(keys, repeat(genome, count)))


def test_a_built_genome_within_the_papers_limits_counts_its_way_past_every_other_observer(key):
    network, genome, partner = social.load(FIXTURES / "social-counting.json")
    assert network == NETWORK and (partner == social.paper_partner(2)).all()
    slow = genome._replace(bias=genome.bias - np.eye(28, dtype=np.float32)[8] / 16)  # it counts to seven
    both = jax.tree.map(lambda *genes: np.stack(genes), genome, slow)
    counting, miscounting = social.evaluate(key, both, partner, lifetimes=16).performance
    assert counting == 1 and miscounting < 0.96


@pytest.mark.parametrize(
    ("search", "settings", "mutants"),
    [("fast", "7d3defe359a5", "adf1e8a24516"), ("small_edits", "325a79453af7", "c25a4366052d")],
)
def test_the_searches_of_the_crossed_experiment_stay_as_they_ran(search, settings, mutants):
    """To change one, give it another name: the published runs are of these."""
    recipe = parse(composed([f"search={search}"])).search
    found = children(recipe.mutate(NETWORK, None), social.load(FIXTURES / "social-second-order.json").genome)
    assert hashlib.sha256(np.stack(found[2:7]).astype("<i4").tobytes()).hexdigest()[:12] == mutants
    assert hashlib.sha256(recipe.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12] == settings


def test_a_new_neuron_arrives_with_an_input_and_a_copy_brings_its_circuit():
    def only(kind, **settings):
        edits = dict.fromkeys(LocalEdits.model_fields, 0) | {kind: 1}
        return children(social.local_edits(NETWORK, edits, again=0.0, swap=0.0, **settings), wired(NETWORK, CELL))

    found = only("add", fresh=1.0)
    for child in (take(found, index) for index in range(500)):
        sources = {*np.stack([child.input, child.transmitter, child.modulator])[:, child.active].ravel()}
        assert sources & {*range(21, 43)} <= {*child.output[child.active]}
    assert {*found.active.sum(1)} == {4, 5, 6, 7}
    found = only("duplicate", fresh=1.0, deeper=1.0, errors=0.0)
    whole = take(found, found.active.sum(1) == 6)
    is_cell = whole.active & (whole.input == 1) & (whole.modulator > 20) & (whole.modulator < 43)
    assert len(whole.bias) > 100 and (is_cell.sum(1) == 1).all() and (whole.transmitter == 16).sum(1).min() == 2


def test_a_heat_of_part_of_a_lifetime_starts_in_any_mental_state_and_a_cost_can_fall(key):
    job = Job(parse(composed(["search.repeats=1", "+search.cost_halving=10", "search.fitness.shortfall=0"])))
    stage = job.loops[0].stage
    context = stage.begin(job.prepare(0), None)
    drawn = [stage.sample(own, context, 0) for own in jax.random.split(key, 40)]
    starts = np.array([episodes.mental_state[:, 0] for episodes in drawn])
    assert (np.sort(starts) == np.arange(16)).all() and {*starts[:, :4].ravel()} == {*range(16)}
    later = stage.adapt(context, None, np.int32(30))
    costs = [stage.score(repeat(wired(NETWORK, CELL), 1), drawn[0], x)[0] for x in (context, later)]
    assert costs == pytest.approx([-0.0009, -0.0009 / 4])
