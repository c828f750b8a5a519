"""Predicting a partner with a hidden mental state.

Arnold, Suzuki and Arita, "Using second order learning to evolve social representation (theory of mind)", BICT 2014.
"""

from evorep.measures.interchange import Interchange
from evorep.plastic.batched import Trace
from evorep.plastic.equations import plasticity_rule
from evorep.plastic.genome import Genome
from evorep.plastic.growth import wired_edits
from evorep.plastic.local_edits import local_edits
from evorep.plastic.mutation import paper_mutation, small_edits
from evorep.social.analysis.circuit import cut_series, essential, series_links
from evorep.social.analysis.figures import neuron_name, plot_circuit, plot_partner, plot_weights
from evorep.social.analysis.representation import (
    Representation,
    controlled_representationality,
    interchange,
    representationality,
)
from evorep.social.analysis.second_order import second_order_test
from evorep.social.genome_file import Specimen, load, save
from evorep.social.model import Social
from evorep.social.network import Network, is_valid, prune, random_genome
from evorep.social.relatives.belief import Belief
from evorep.social.relatives.game import Game
from evorep.social.scoring import Scores, behaviour, evaluate, score, score_agent
from evorep.social.task.baselines import backpropagation, reference_predictors
from evorep.social.task.partner import paper_partner, random_partner
from evorep.social.task.rules import Episodes, Observation, Task
from evorep.social.watching import as_agent, trace

__all__ = [
    "Belief", "Episodes", "Game", "Genome", "Interchange", "Network", "Observation", "Representation", "Scores",
    "Social", "Specimen", "Task", "Trace", "as_agent", "backpropagation", "behaviour",
    "controlled_representationality", "cut_series",
    "essential", "evaluate", "interchange", "is_valid", "load", "local_edits",
    "neuron_name", "paper_mutation", "paper_partner",
    "plasticity_rule", "plot_circuit", "plot_partner", "plot_weights", "prune", "random_genome", "random_partner",
    "reference_predictors", "representationality", "save", "score", "score_agent", "second_order_test", "series_links",
    "small_edits", "trace", "wired_edits",
]  # fmt: skip
