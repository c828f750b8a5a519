"""How well a grid's learned connectivity matches a maze: the paper's notion of representation."""

import numpy as np
from jaxtyping import ArrayLike

NORTH, EAST, SOUTH, WEST = range(4)


def edge_efficacies(local: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """From (4, world, world) efficacies: the mean of both ways along each horizontal edge, and each vertical one."""
    into = np.asarray(local)
    return (into[EAST, :, :-1] + into[WEST, :, 1:]) / 2, (into[SOUTH, :-1] + into[NORTH, 1:]) / 2


def map_match(local: ArrayLike, is_open: ArrayLike) -> float:
    """The AUC with which efficacy tells edges between open cells from edges between an open cell and a wall.

    1 is a perfect map, 0.5 none, and 0 a perfect map of the walls. A maze with no edge of one kind gives NaN.
    """
    cells = np.asarray(is_open).astype(int)
    open_ends = np.concatenate([(cells[:, :-1] + cells[:, 1:]).ravel(), (cells[:-1] + cells[1:]).ravel()])
    efficacy = np.concatenate([edges.ravel() for edges in edge_efficacies(local)])
    leads = np.sign(efficacy[open_ends == 2, None] - efficacy[None, open_ends == 1])
    return float(leads.mean() + 1) / 2 if leads.size else float("nan")
