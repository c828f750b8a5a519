"""Evolve plastic neural networks in JAX, and measure whether they come to represent things.

The models are in `evorep.social` and `evorep.maze`, the searches in `evorep.evolution`, and the plastic network on a
task of your own in `evorep.closed_loop`. Examples take these imports for granted:

>>> import jax, evorep
>>> from evorep import maze, social
"""

from evorep import closed_loop, evolution, maze, social
from evorep.closed_loop import ClosedLoop, Outcome
from evorep.core.agent import Agent
from evorep.core.batching import repeat, take
from evorep.core.files import champion
from evorep.core.settings import InputError
from evorep.model import Findings, Model, Picture, Table
lazy from evorep.cli.script import run
lazy from evorep.reports.frames import load_champions, load_curves, load_runs
lazy from evorep.runs.history import champions

__all__ = [
    "Agent",
    "ClosedLoop",
    "Findings",
    "InputError",
    "Model",
    "Outcome",
    "Picture",
    "Table",
    "champion",
    "champions",
    "closed_loop",
    "evolution",
    "load_champions",
    "load_curves",
    "load_runs",
    "maze",
    "repeat",
    "run",
    "social",
    "take",
]
