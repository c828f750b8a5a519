"""The examples, against the real libraries."""

import runpy
import sys

import networkx as nx
from helpers import FIXTURES, ROOT


def run(name):
    return runpy.run_path(str(ROOT / "experiments" / "examples" / f"{name}.py"))


def test_cma_es_tunes_a_fixed_topology():
    assert run("cma_es")["after"] == 1


def test_map_elites_fills_niches_and_beats_the_non_learner():
    fitness = run("map_elites")["fitness"]
    assert (fitness > 0).sum() >= 10 and fitness.max() > 0.4


def test_an_evolved_network_wins_through_gymnax(capsys):
    run("gymnax_maze")
    assert capsys.readouterr().out == "reward 1\n"


def test_a_genome_exports_to_networkx(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(FIXTURES / "social-first-order.json"), str(tmp_path / "g.graphml")])
    run("export_graph")
    graph = nx.read_graphml(tmp_path / "g.graphml")
    assert graph.number_of_edges() == 48 and nx.is_directed_acyclic_graph(graph)


def test_the_manuals_example_evolves_a_learner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = (ROOT / "docs" / "library.md").read_text().split("```python\n")[1].split("```")[0]
    exec(code, names := {})
    assert names["best"][-1] > 0.6 and (tmp_path / "best.json").exists()
