"""Evolve plastic neural networks in JAX, and measure whether they come to represent things.

The models are in `evorep.social` and `evorep.maze`, the searches in `evorep.evolution`.
"""

from evorep import evolution, maze, social
from evorep.agent import Agent
from evorep.batching import repeat, take
from evorep.files import champion
from evorep.model import Findings, Model, Picture, Table
from evorep.settings import InputError

__all__ = [
    "Agent",
    "Findings",
    "InputError",
    "Model",
    "Picture",
    "Table",
    "champion",
    "evolution",
    "maze",
    "repeat",
    "social",
    "take",
]
