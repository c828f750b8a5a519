"""Predicting a partner with a hidden mental state.

Arnold, Suzuki and Arita, "Using second order learning to evolve social representation (theory of mind)", BICT 2014.
"""

from evorep.social.baselines import backpropagation, reference_predictors
from evorep.social.batched import Trace, as_agent, trace
from evorep.social.circuit import cut_series, essential, series_links
from evorep.social.equations import plasticity_rule
from evorep.social.figures import neuron_name, plot_circuit, plot_partner, plot_weights
from evorep.social.genome import Genome, Network, is_valid
from evorep.social.genome_file import Specimen, load, save
from evorep.social.growth import wired_edits
from evorep.social.model import Social
from evorep.social.mutation import paper_mutation, random_genome, small_edits
from evorep.social.partner import paper_partner, random_partner
from evorep.social.pruning import prune
from evorep.social.representation import Representation, controlled_representationality, representationality
from evorep.social.scoring import Scores, behaviour, evaluate, score, score_agent
from evorep.social.second_order import second_order_test
from evorep.social.task import Episodes, Observation, Task

__all__ = [
    "Episodes", "Genome", "Network", "Observation", "Representation", "Scores", "Social", "Specimen", "Task", "Trace",
    "as_agent", "backpropagation", "behaviour", "controlled_representationality", "cut_series", "essential", "evaluate",
    "is_valid", "load", "neuron_name", "paper_mutation", "paper_partner", "plasticity_rule", "plot_circuit",
    "plot_partner", "plot_weights", "prune", "random_genome", "random_partner", "reference_predictors",
    "representationality", "save", "score", "score_agent", "second_order_test", "series_links", "small_edits", "trace",
    "wired_edits",
]  # fmt: skip
