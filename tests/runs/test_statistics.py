"""A sweep's statistics, on made-up runs."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evorep.reports import inference
from evorep.reports.records import Record
from evorep.reports.statistics import comparisons, correlations, described, overview


@pytest.mark.parametrize(("slope", "across"), [(1, "1.00 (p = 0.083)"), (0, "")])
def test_four_runs_in_perfect_order_are_weak_evidence_and_listed_once(slope, across):
    """Two of the 24 orders of four runs are perfect. A constant curve has no correlation."""
    runs = [
        Record(
            Path(),
            {"task.order": order, "generations": 10 * order, "seed": seed},
            {"status": "finished"},
            {"curves": ["a", "b"]},
            {"a": np.arange(3.0) + seed, "b": slope * (np.arange(3.0) + seed)},
        )
        for order in (1, 2)
        for seed in range(4)
    ]
    (table,) = correlations(runs)
    assert [row[-1] for row in table.rows] == [across] * 2


def sweep(score, **levels):
    configs = [dict(zip(levels, values, strict=True)) for values in itertools.product(*levels.values())]
    return [
        Record(
            Path(),
            {key.replace("_", "."): x for key, x in config.items()},
            {"status": "finished", "score": score(**config)},
            {"headline": {"score": "score"}},
            {},
        )
        for config in configs
    ]


def test_a_repeated_seed_counts_once_and_the_order_of_folders_not_at_all():
    runs = sweep(lambda task_order, seed: task_order / 4 + seed * task_order / 20, task_order=(1, 2), seed=range(3))
    assert overview(runs * 2).rows == overview(runs).rows and comparisons(runs * 2) == comparisons(runs)
    assert "6 of the runs repeat" in overview(runs * 2).note
    mixed = runs + sweep(lambda task_order, seed: 0.5, task_order=(2, 1), seed=range(3))
    for shuffled in (np.random.default_rng(seed).permutation(mixed).tolist() for seed in range(5)):
        assert overview(shuffled) == overview(mixed) and comparisons(shuffled) == comparisons(mixed)


@pytest.mark.parametrize(
    ("partners", "seeds", "units", "p"),
    [("abc", 1, 3, "0.25"), ("abc", 3, 3, "0.25"), (["random"], 9, 9, "0.00391"), ("a", 9, 9, "0.00391")],
)
def test_the_unit_is_the_partner(partners, seeds, units, p):
    runs = sweep(
        lambda task_order, task_partner, seed: task_order * (0.2 + seed / 100),
        task_order=(1, 2),
        task_partner=partners,
        seed=range(seeds),
    )
    (row,) = comparisons(runs)[0].rows
    assert (row[1], row[5]) == (units, p)


def test_sixteen_of_twenty_against_twenty_is_no_proof():
    runs = sweep(lambda lag, seed: lag or seed >= 4, lag=(False, True), seed=range(20))
    assert [row[2] for row in overview(runs).rows] == ["16/20 (0.56 to 0.94)", "20/20 (0.83 to 1.00)"]
    assert comparisons(runs)[0].rows[0][5] == "0.125"


def test_an_interval_stays_within_what_is_possible():
    assert re.fullmatch(r"0\.900 \(0\.1\d\d to 0\.99\d\)", described([0.8, 1.0], (0, 1)))


@given(st.lists(st.integers(-3, 5), min_size=2, max_size=10))
def test_the_signed_rank_test_is_that_of_flipping_every_sign(gaps):
    ranks = stats.rankdata([abs(gap) for gap in gaps if gap])
    sums = np.array([np.dot(signs, ranks) for signs in itertools.product((-1, 1), repeat=len(ranks))])
    assert inference.signed_rank_p(gaps) == pytest.approx(
        (abs(sums) >= abs(np.dot(np.sign([x for x in gaps if x]), ranks))).mean()
    )


TRIALS = 1000
OUTCOMES = {
    "spread out": lambda generator, size: generator.beta(4, 4, size),
    "near the ceiling": lambda generator, size: generator.beta(8, 0.4, size),
    "now and then stuck": lambda generator, size: np.where(
        generator.random(size) < 0.1, 0.3, generator.beta(95, 5, size)
    ),
    "solved or not": lambda generator, size: (generator.random(size) < 0.85) * 1.0,
}


@pytest.mark.parametrize("size", [2, 6, 20])
@pytest.mark.parametrize("outcome", OUTCOMES)
def test_intervals_cover_and_the_test_rejects_at_their_stated_rates(outcome, size):
    generator, slack = np.random.default_rng(0), 3 * (0.05 * 0.95 / TRIALS) ** 0.5
    population, (samples, others) = OUTCOMES[outcome](generator, 10**6), OUTCOMES[outcome](generator, (2, TRIALS, size))

    def misses(intervals, truth):
        return np.mean([bool(ends) and not ends[0] <= truth <= ends[1] for ends in intervals])

    assert misses((inference.mean_interval(x.tolist(), 0, 1) for x in samples), population.mean()) < 0.05 + slack
    assert misses((inference.median_interval(x.tolist()) for x in samples), np.median(population)) < 0.05 + slack
    assert np.mean([inference.signed_rank_p(gaps) <= 0.05 for gaps in samples - others]) < 0.05 + slack


@pytest.mark.parametrize("size", [20, 300])
def test_they_are_no_more_cautious_than_they_need_be(size):
    noise = np.random.default_rng(0).normal(size=(TRIALS, size))
    assert np.mean([inference.signed_rank_p(gaps) <= 0.05 for gaps in noise]) == pytest.approx(0.05, abs=0.02)
    assert np.mean([inference.signed_rank_p(gaps + 4 / size**0.5) <= 0.05 for gaps in noise[:200]]) > 0.9
    assert np.mean([np.prod(inference.median_interval(x.tolist())) > 0 for x in noise]) == pytest.approx(
        0.045, abs=0.02
    )
    nearly_binary = [1e-9] * (size // 4) + [1.0] * (size - size // 4)
    assert inference.mean_interval(nearly_binary, 0, 1) == pytest.approx(
        stats.binomtest(size - size // 4, size).proportion_ci(), abs=0.01
    )


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=12))
@pytest.mark.filterwarnings("ignore:An input array is constant")
def test_rank_correlation_is_scipys(pairs):
    one, other = np.array(pairs, float).T
    assert inference.rank_correlation(one, other) == pytest.approx(stats.spearmanr(one, other).statistic, nan_ok=True)
