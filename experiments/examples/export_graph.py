"""A genome's live connections as a networkx graph: python export_graph.py GENOME.json OUT.graphml"""

import sys

import networkx as nx
import numpy as np

from evorep import social

network, genome, _ = social.load(sys.argv[1])
live = social.prune(genome, network)
graph = nx.MultiDiGraph()
for slot in np.flatnonzero(live.active):
    ends = {end: int(getattr(live, end)[slot]) for end in ("input", "output", "transmitter", "modulator")}
    names = {end: social.neuron_name(network, neuron) for end, neuron in ends.items() if neuron >= 0}
    graph.add_edge(names.pop("input"), names.pop("output"), weight=float(live.weight[slot]), **names)
nx.write_graphml(graph, sys.argv[2])
print(f"{graph.number_of_edges()} connections; longest path {nx.dag_longest_path_length(graph, weight=None)}")
