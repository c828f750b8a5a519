"""Intervals and a paired test that hold at any sample size and for any distribution.

Evolution's outcomes are far from normal: most runs end near a ceiling and a few get stuck. Student's interval then
covers far less often than it says.
"""

import functools
from collections.abc import Sequence

import numpy as np
lazy from scipy import special

TAIL = 0.025
DRAWS = 8192
MOST_EXACT = 200  # pairs


@functools.lru_cache(4)
def _weights(count: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.ones(count), DRAWS if count <= 1024 else DRAWS // 8)


def mean_interval(values: Sequence[float], lowest: float, highest: float) -> tuple[float, float]:
    """Gaffke's 95% interval for the mean of bounded values: a Bayesian bootstrap with one more value at the bound.

    For values at the two bounds alone it is Clopper and Pearson's, which is computed exactly.
    """
    if set(values) <= {lowest, highest}:
        high, low = (sum(value == end for value in values) for end in (highest, lowest))
        shares = (
            special.betaincinv(high, low + 1, TAIL) if high else 0,
            special.betaincinv(high + 1, low, 1 - TAIL) if low else 1,
        )
        return lowest + (highest - lowest) * float(shares[0]), lowest + (highest - lowest) * float(shares[1])
    weights = _weights(len(values) + 1)
    means = weights[:, 1:] @ np.sort(values)
    ends = (np.quantile(means + weights[:, 0] * end, share) for end, share in ((lowest, TAIL), (highest, 1 - TAIL)))
    return float(next(ends)), float(next(ends))


def median_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Two of the values, which enclose the median with a probability of at least 95%. It takes six."""
    rank = int((special.bdtr(np.arange(len(values)), len(values), 0.5) <= TAIL).sum())
    ordered = sorted(values)
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def _doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Twice the ranks, with ties sharing their mean."""
    ordered = np.sort(values)
    return np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") + 1


def rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Spearman's, or NaN. SciPy's takes a millisecond, which a thousand runs would feel."""
    a, b = (_doubled_ranks(values) - (len(values) + 1.0) for values in (one, other))
    is_defined = a.any() and b.any() and not np.isnan([one, other]).any()
    return float(a @ b / np.sqrt((a @ a) * (b @ b))) if is_defined else np.nan


def signed_rank_p(gaps: Sequence[float]) -> float:
    """Wilcoxon's two-sided test, exact with ties too. For yes-or-no outcomes it is the exact McNemar test."""
    kept = np.array([gap for gap in np.round(gaps, 9) if gap])
    ranks = _doubled_ranks(abs(kept))
    smaller = min(ranks[kept > 0].sum(), ranks[kept < 0].sum())
    if len(kept) > MOST_EXACT and ranks.min() == ranks.max():
        return min(1.0, 2 * float(special.bdtr(smaller // ranks[0], len(kept), 0.5)))
    if len(kept) > MOST_EXACT:
        return 2 * float(special.ndtr((2 * smaller - ranks.sum()) / np.sqrt(np.square(ranks, dtype=float).sum())))
    chances = np.eye(1, int(smaller) + 1)[0]  # of each sum of ranks, as their signs are flipped one by one
    for rank in ranks:
        chances = (chances + np.pad(chances, (rank, 0))[: len(chances)]) / 2
    return min(1.0, 2 * float(chances.sum()))
