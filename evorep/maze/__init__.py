"""Taking detours in Tolman mazes.

Arnold, Suzuki and Arita, "Modelling mental representation as evolved second order learning".
"""

from evorep.maze.analysis.circuits import second_order_circuits
from evorep.maze.analysis.diagram import plot_genome
from evorep.maze.analysis.figures import plot_map, plot_maze
from evorep.maze.analysis.map_match import map_match
from evorep.maze.analysis.transplant import transplant_maps
from evorep.maze.model import Maze
from evorep.maze.network.batched import Mind, as_agent
from evorep.maze.network.genome import Genome, Network, is_valid
from evorep.maze.network.genome_file import Specimen, load, save
from evorep.maze.network.mutation import grid_edits, random_genome
from evorep.maze.network.planning import prune
from evorep.maze.scoring import Scores, Trace, evaluate, longest, score, score_agent, trace
from evorep.maze.task.baselines import baseline_success
from evorep.maze.task.drawing import from_text, read_maze, to_text
from evorep.maze.task.episode import Observation, State
from evorep.maze.task.generator import generate
from evorep.maze.task.rules import Task
from evorep.maze.task.world import CONDITIONS, Floorplan

Mazes = Floorplan

__all__ = [
    "CONDITIONS", "Floorplan", "Genome", "Maze", "Mazes", "Mind", "Network", "Observation", "Scores", "Specimen",
    "State", "Task", "Trace", "as_agent", "baseline_success", "evaluate", "from_text", "generate", "grid_edits",
    "is_valid", "load", "longest", "map_match", "plot_genome", "plot_map", "plot_maze", "prune", "random_genome",
    "read_maze", "save", "score", "score_agent", "second_order_circuits", "to_text", "trace", "transplant_maps",
]  # fmt: skip
