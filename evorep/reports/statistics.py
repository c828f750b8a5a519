"""A sweep's tables: intervals for each condition, and paired comparisons between conditions.

What is counted is independent *units*. Runs that share a partner, or with one partner a seed, are averaged first.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
lazy from scipy import stats

from evorep.model import Table
from evorep.reports import inference
from evorep.reports.records import Record, conditions, in_order, swept_keys

PARTNER = "task.partner"
DRAWN_FROM_THE_SEED = ("random", "evolve", "tandem")
Bounds = tuple[float, float] | None


def _partner(record: Record) -> str:
    partner = record.config.get(PARTNER)
    follows = "seed" if partner in DRAWN_FROM_THE_SEED else "init" if partner == "own" else None
    return f"{partner} {record.config.get(follows) if follows else ''}"


def _seed(record: Record) -> str:
    return repr(record.config.get("seed"))


def _unit(records: Sequence[Record]) -> tuple[str, Callable[[Record], str]]:
    return ("partners", _partner) if len({*map(_partner, records)}) > 1 else ("seeds", _seed)


def _means[T](items: Iterable[tuple[T, Any]]) -> dict[T, Any]:
    """The mean value for each name, whatever the order of the items."""
    groups: dict[T, list[Any]] = {}
    for name, value in items:
        groups.setdefault(name, []).append(value)
    return {name: np.sort(np.array(groups[name], float), 0).mean(0) for name in sorted(groups, key=repr)}


def bounds_of(records: Sequence[Record], path: str) -> Bounds:
    """As the task declares them. Otherwise only yes-or-no outcomes and shares have any."""
    values = [record.number(path) for record in records if record.number(path) is not None]
    if declared := [x.presentation["ranges"][path] for x in records if path in x.presentation.get("ranges", {})]:
        return min(np.min(declared), *values), max(np.max(declared), *values)
    return (0, 1) if all(isinstance(value, bool | float) and 0 <= value <= 1 for value in values) else None


def _with_interval(value: float, interval: Bounds) -> str:
    return f"{value:.3f}" + (" ({:.3f} to {:.3f})".format(*interval) if interval else "")


def described(values: Sequence[float], bounds: Bounds) -> str:
    """The mean with its interval. No interval holds for the mean of unbounded values, so they get their median's."""
    if len(values) < 2:
        return f"{values[0]:.3f}" if values else ""
    if bounds is None:
        return f"{np.mean(values):.3f}, median {median_of(values)}"
    return _with_interval(float(np.mean(values)), inference.mean_interval(values, *bounds))


def median_of(values: Sequence[float]) -> str:
    return _with_interval(float(np.median(values)), inference.median_interval(values)) if values else ""


def headline(records: Sequence[Record]) -> dict[str, str]:
    declared = sorted({tuple(record.presentation.get("headline", {}).items()) for record in records})
    return {label: path for columns in declared for label, path in columns}


def _cell(finished: Sequence[Record], path: str, bounds: Bounds) -> str:
    found = [(_seed(record), record.number(path)) for record in finished if record.number(path) is not None]
    values = [*_means(found).values()]
    if found and all(isinstance(value, bool) for _, value in found):
        if len(values) == 1:
            return str(values[0] == 1)
        return "{:g}/{} ({:.2f} to {:.2f})".format(sum(values), len(values), *inference.mean_interval(values, 0, 1))
    return described(values, bounds)


def overview(records: Sequence[Record]) -> Table:
    columns, rows, most, copies = headline(records), [], 0, 0
    bounds = {path: bounds_of(records, path) for path in columns.values()}
    for label, members in conditions(records).items():
        finished = [record for record in members if record.status == "finished"]
        done, seeds = len({*map(_seed, finished)}), len({*map(_seed, members)})
        most, copies = max(most, done), copies + len(members) - seeds
        rows.append([label or "all", f"{done}/{seeds}", *(_cell(finished, x, bounds[x]) for x in columns.values())])
    note = "Means over the finished seeds. Their 95% intervals allow for rare outcomes that a few runs would miss."
    if most < 2:
        note = "One seed is a demonstration, not evidence. Add replicates=10 for intervals."
    if copies:
        note += f" {copies} of the runs repeat another's settings and seed, and count as one with it."
    versions = {tuple(map(x.config.get, ("task._target_", "search.name", "search.version"))) for x in records}
    if len(versions) > len({version[:2] for version in versions}):
        note += " These runs come from different versions of a search, which are kept apart."
    return Table("Champions", ["condition", "finished", *columns], rows, note)


def sets_generations(records: Sequence[Record], key: str) -> bool:
    """Whether each of the key's values has its own number of generations, as `task.order` has in the paper."""
    both = {(repr(record.config.get(key)), record.config.get("generations")) for record in records}
    return key != "generations" and all(len(set(side)) == len(both) for side in zip(*both, strict=True))


def _sides(records: Sequence[Record], key: str, levels: Sequence[Any]) -> list[list[tuple[str, Record]]]:
    """The runs at each of the key's two levels, with what else they must agree in to be a pair."""
    tied = (key, "generations") if sets_generations(records, key) else (key,)
    others = [other for other in swept_keys(records) if other not in tied]
    return [
        [(repr([x.config.get(other) for other in others]), x) for x in records if x.config.get(key) == level]
        for level in levels
    ]


def _two_valued(records: Sequence[Record]) -> dict[str, list[Any]]:
    """The swept keys that take two values, with these."""
    levels = {key: {repr(x.config.get(key)): x.config.get(key) for x in records} for key in swept_keys(records)}
    return {key: sorted(x.values(), key=in_order) for key, x in levels.items() if key != "seed" and len(x) == 2}


def pairs(finished: Sequence[Record], key: str, levels: Sequence[Any]) -> tuple[str, Callable[[str], list[Any]]]:
    """What the units are, and a function from a score's path to each unit's values at the key's two levels."""
    sides = _sides(finished, key, levels)
    matched = {match for match, _ in sides[1]}
    paired = {match: record for match, record in sides[0] if match in matched}
    units, unit_of = ("seeds", _seed) if key == PARTNER else _unit([*paired.values()])

    def of_score(path: str) -> list[Any]:
        first, second = (
            _means((match, x.number(path)) for match, x in side if x.number(path) is not None) for side in sides
        )
        return [*_means((unit_of(paired[x]), (first[x], second[x])) for x in first if x in second).values()]

    return units, of_score


def by_unit(records: Sequence[Record], path: str) -> tuple[str, list[float]]:
    """What the units are, and each one's mean score."""
    units, unit_of = _unit(records)
    scored = ((unit_of(record), record.number(path)) for record in records if record.number(path) is not None)
    return units, [*map(float, _means(scored).values())]


def _comparison(finished: Sequence[Record], key: str, levels: Sequence[Any]) -> Table:
    (units, of_score), rows = pairs(finished, key, levels), []
    for label, path in headline(finished).items():
        both = of_score(path)
        if len(gaps := [float(b - a) for a, b in both]) > 1:
            bounds, spread = bounds_of(finished, path), np.std(gaps, ddof=1)
            mean = described(gaps, (bounds[0] - bounds[1], bounds[1] - bounds[0])) if bounds else f"{np.mean(gaps):.3f}"
            size = f"{np.mean(gaps) / spread:.2f}" if spread > 1e-9 else ""
            tested = (median_of(gaps), size, f"{inference.signed_rank_p(gaps):.3g}")
            rows.append([label, len(gaps), mean, *tested, *np.mean(both, 0).tolist()])
    header = ["score", units, "mean difference", "median difference", "effect size (dz)", "exact Wilcoxon p"]
    note = (
        f"The unit is the {units[:-1]}: pairs of runs that share one are averaged. Intervals are 95% for any "
        "distribution. The median's takes six units, and so does a p below 0.05."
    )
    title = f"{key}={levels[1]} minus {key}={levels[0]}, paired"
    return Table(title, [*header, *(f"mean at {level}" for level in levels)], rows, note)


def comparisons(records: Sequence[Record]) -> list[Table]:
    """For each swept key with two values: the paired differences that it makes."""
    finished = [record for record in records if record.status == "finished" and record.config]
    return [table for x in _two_valued(finished).items() if (table := _comparison(finished, *x)).rows]


def correlations(records: Sequence[Record]) -> list[Table]:
    """For a task with two curves: how they go together, within runs and over their ends."""
    names: list[str] = min((x.presentation.get("curves", []) for x in records if x.presentation), default=[])
    rows, groups = [], conditions(records)
    for key, levels in _two_valued(records).items():  # pooled over the other keys, such as the partner
        for level in levels:
            pooled = [x for x in records if x.config.get(key) == level]
            if all({*map(id, pooled)} != {*map(id, members)} for members in groups.values()):
                groups[f"{key}={level}"] = pooled
    for label, members in groups.items():
        members = [x for x in members if x.presentation and set(names) <= set(x.metrics)]
        units, unit_of = _unit(members)
        if len(names) == 2 and len({*map(unit_of, members)}) >= 4:
            ends = _means((unit_of(x), [x.metrics[name][-1] for name in names]) for x in members)
            with warnings.catch_warnings(action="ignore"):  # a constant curve has no correlation
                each = ((unit_of(x), inference.rank_correlation(*(x.metrics[name] for name in names))) for x in members)
                within = [*_means((unit, rho) for unit, rho in each if np.isfinite(rho)).values()]
                # By permutation: `spearmanr` approximates its p, and gives 0 for any perfect order of a few runs.
                ranks = stats.rankdata([*ends.values()], axis=0).T
                across = stats.pearsonr(*ranks, method=stats.PermutationMethod(rng=0))
            overall = f"{across.statistic:.2f} (p = {across.pvalue:.2g})" if np.isfinite(across.statistic) else ""
            rows.append([label or "all", f"{len(ends)} {units}", median_of(within), overall])
    title = f"Rank correlation of {' with '.join(names)}"
    note = "Within a run, both curves rising over time is enough to give a correlation."
    return [Table(title, ["condition", "units", "median within runs", "across last rows"], rows, note)] if rows else []
