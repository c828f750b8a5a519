"""Taking detours in Tolman mazes.

Arnold, Suzuki and Arita, "Modelling mental representation as evolved second order learning".
"""

from evorep.maze.baselines import baseline_success
from evorep.maze.batched import Mind, as_agent
from evorep.maze.circuits import second_order_circuits
from evorep.maze.drawing import from_text, read_maze, to_text
from evorep.maze.figures import plot_genome, plot_map, plot_maze
from evorep.maze.generator import generate
from evorep.maze.genome import Genome, Network, is_valid
from evorep.maze.genome_file import Specimen, load, save
from evorep.maze.map_match import map_match
from evorep.maze.model import Maze
from evorep.maze.mutation import grid_edits, random_genome
from evorep.maze.pruning import prune
from evorep.maze.scoring import Scores, Trace, evaluate, longest, score, score_agent, trace
from evorep.maze.task import Observation, State, Task
from evorep.maze.world import CONDITIONS, Mazes

__all__ = [
    "CONDITIONS", "Genome", "Maze", "Mazes", "Mind", "Network", "Observation", "Scores", "Specimen", "State", "Task",
    "Trace", "as_agent", "baseline_success", "evaluate", "from_text", "generate", "grid_edits", "is_valid", "load",
    "longest", "map_match", "plot_genome", "plot_map", "plot_maze", "prune", "random_genome", "read_maze", "save",
    "score", "score_agent", "second_order_circuits", "to_text", "trace",
]  # fmt: skip
