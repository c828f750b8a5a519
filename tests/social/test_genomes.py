"""Mutation and genome files."""

import json
import pickle

import jax
import numpy as np
import pytest
from helpers import FIXTURES, assert_same, document, stacked, wired

from evorep import InputError, repeat, social, take
from evorep.plastic.growth import Growth
from evorep.plastic.mutation import Edits

NETWORK = social.Network()


def offspring(key, mutate, genomes):
    return jax.device_get(jax.vmap(mutate)(jax.random.split(key, len(genomes.bias)), genomes))


@pytest.mark.parametrize("factory", [social.paper_mutation, social.small_edits, social.wired_edits, social.local_edits])
def test_lineages_stay_valid_when_empty_or_full(key, factory):
    network = social.Network(hidden=3, connections=4)
    genomes, mutate, counts = repeat(social.random_genome(key, network, 2), 500), factory(network), set()
    for generation in range(40):
        genomes = offspring(jax.random.key(generation), mutate, genomes)
        assert social.is_valid(genomes, network).all()
        counts |= set(genomes.active.sum(1).tolist())
    assert counts == {0, 1, 2, 3, 4}


def test_a_species_without_transmitters_never_gets_one(key):
    network = social.Network(transmitters=False)
    founders = repeat(social.random_genome(key, network), 200)
    for factory in (social.paper_mutation, social.small_edits, social.wired_edits, social.local_edits):
        children = offspring(key, factory(network), founders)
        assert children.active.sum(1).max() > 20 and (children.transmitter[children.active] == -1).all()


def test_a_unit_arrives_whole_on_free_neurons_and_leaves_the_rest_alone(key):
    parent = wired(NETWORK, [(10, 20, -1, 43, 0.5), (20, 44, 21, -1, 1)], biases={20: 0.25, 22: 1, 42: -1}, steps=[22])
    only_units = dict.fromkeys(Growth.model_fields, 0) | {"unit": 1}
    children = offspring(key, social.wired_edits(NETWORK, only_units, again=0.0), repeat(parent, 50))
    assert (children.active.sum(1) == 5).all() and not children.is_step.any()
    assert (children.bias == np.eye(28)[0] / 4).all()
    assert_same([genes[:, :2] for genes in children[2:]], [np.tile(genes[:2], (50, 1)) for genes in parent[2:]])
    for child in (take(children, index) for index in range(50)):
        memory, write, read = sorted(zip(*(child[gene][2:][child.active[2:]] for gene in (4, 3, 5, 6)), strict=True))
        assert memory == (22, 1, -1, 42)  # output, input, transmitter, modulator
        assert write[0] == 42 and 10 <= write[1] < 16 <= write[2] < 20
        assert read[0] >= 44 and read[1] == 22 and 10 <= read[2] < 16


def test_paper_mutation_has_the_papers_rates(key):
    parent = jax.device_get(social.random_genome(key, NETWORK, 100))
    children = offspring(key, social.paper_mutation(NETWORK), repeat(parent, 8000))
    rates = (children.weight != parent.weight)[:, :100].mean(1)
    assert rates.mean() == pytest.approx(1 / 7, abs=0.01)  # the mean of R ** 6
    assert (rates > 0.5).mean() == pytest.approx(1 - 0.5 ** (1 / 6), abs=0.015)
    gentle = take(
        children, np.all([(new == old)[:, :100].all(1) for new, old in zip(children[3:], parent[3:], strict=True)], 0)
    )
    assert gentle.active[:, 100:].sum(1).mean() == pytest.approx(0.25 / 0.75, abs=0.04)
    assert (~gentle.active[:, :100]).sum(1).mean() == pytest.approx(0.26 / 0.74, abs=0.04)


def test_swapping_hidden_neurons_is_neutral(key):
    network, genome, partner = social.load(FIXTURES / "social-second-order.json")
    nothing = dict.fromkeys(Edits.model_fields, 0) | {"add": 1}
    genome, network = (
        social.Genome(*genome[:2], *(genes[:198] for genes in genome[2:])),
        network.model_copy(update={"connections": 198}),
    )
    children = offspring(
        key, social.small_edits(network, nothing, swap=1.0), repeat(genome, 16)
    )  # full: nothing is added
    assert (children.bias != genome.bias).any(1).sum() > 4
    scores = social.evaluate(key, stacked([genome, *(take(children, index) for index in range(16))]), partner, network)
    assert (scores.by_round == scores.by_round[0]).all()


def test_a_saved_genome_loses_no_bit(key, tmp_path):
    network = social.Network(hidden=5, connections=300)
    genome = jax.device_get(social.random_genome(key, network, 300))
    genome = genome._replace(
        is_step=genome.is_step & (np.arange(9) < 5), weight=genome.weight * np.logspace(-30, 0, 300, dtype=np.float32)
    )
    social.save(tmp_path / "g.json", social.Specimen(network, genome, social.paper_partner(1)))
    loaded = social.load(tmp_path / "g.json")
    assert loaded.network == network
    assert_same(loaded[1:], (genome, social.paper_partner(1)))


def test_a_genome_keeps_its_task_through_loading_editing_and_saving(tmp_path):
    loaded = social.load("best-first-order")
    social.save(tmp_path / "g.json", pickle.loads(pickle.dumps(loaded._replace(partner=social.paper_partner(0)))))
    assert social.Task(**social.load(tmp_path / "g.json").task) == social.Task(order=1)


def test_a_fixture_is_saved_as_it_was(tmp_path):
    social.save(tmp_path / "g.json", social.load(FIXTURES / "social-first-order.json"))
    assert json.loads((tmp_path / "g.json").read_text()) == document("social-first-order")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: x["connections"][3].update(modulator=48), r"connections\[3\].modulator: 48 is out of range"),
        (lambda x: x["connections"][3].update(input=47), r"connections\[3\] runs against the order"),
        (lambda x: x["connections"][3].update(output=3), r"connections\[3\].output"),
        (lambda x: x["connections"][3].update(weight=float("nan")), r"connections\[3\].weight"),
        (lambda x: x["connections"][3].update(input=True), r"connections\[3\].input"),
        (lambda x: x["connections"].extend(x["connections"] * 2), "246 are too many"),
        (lambda x: x["neurons"].pop(2), "neuron 22 is missing"),
        (lambda x: x["neurons"][0].update(function="linear"), r"neurons\[0\].function"),
        (lambda x: x["partner"][1].pop(), "partner, row 2"),
        (lambda x: x.update(version=3), "version"),
        (lambda x: x.update(rule="os.system"), "pass task.rule=os.system"),
        (lambda x: x.update(extra=1), "extra: unknown key"),
    ],
)
def test_faults_in_a_genome_file_are_named(tmp_path, damage, message):
    damage(content := document("social-first-order"))
    (tmp_path / "g.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"g.json: .*{message}"):
        social.load(tmp_path / "g.json")
