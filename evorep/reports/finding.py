"""What a sweep found: a sentence or two made from its numbers, and the figure that shows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from evorep.model import listed
from evorep.reports import inference, statistics
from evorep.reports.curves import COLOURS, as_text
from evorep.reports.records import Record, in_order, swept_keys
from evorep.reports.statistics import PARTNER, Bounds

MOST_SCORES, MOST_KEYS, MOST_SERIES, MOST_TICKS = 3, 3, 4, 12
CAPTION = (
    "A dot for each seed, or each partner if there are several, with their mean and its 95% interval. An unbounded "
    "score has its median, whose interval takes six. Runs are averaged over any swept key that a panel does not show."
)
ONE_SEED = "One seed is a demonstration, not evidence: add replicates=10 for intervals."


def _finished(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if record.status == "finished" and record.config]


def _scores(records: Sequence[Record]) -> dict[str, str]:
    declared = {label: path for record in records for label, path in record.presentation.get("leading", {}).items()}
    scores = (declared or statistics.headline(records)).items()
    return dict([(label, x) for label, x in scores if any(r.number(x) is not None for r in records)][:MOST_SCORES])


def _levels(records: Sequence[Record], key: str | None) -> list[tuple[Any, list[Record]]]:
    groups: dict[str, tuple[Any, list[Record]]] = {}
    for record in records:
        level = record.config.get(key or "")
        groups.setdefault(repr(level), (level, []))[1].append(record)
    return sorted(groups.values(), key=lambda group: in_order(group[0]))


def _is_numeric(levels: Sequence[tuple[Any, Any]]) -> bool:
    return len(levels) > 2 and all(type(level) in (int, float) for level, _ in levels)


def _keys(records: Sequence[Record]) -> list[str]:
    """The swept keys, most telling first: numeric ones, then those with two values, and last the partner."""
    levels = {key: _levels(records, key) for key in swept_keys(records) if key != "seed"}
    if any(statistics.sets_generations(records, key) for key in levels):
        levels.pop("generations", None)
    return sorted(levels, key=lambda key: (key == PARTNER, not _is_numeric(levels[key]), len(levels[key]) != 2))


def _estimate(values: Sequence[float], bounds: Bounds) -> tuple[float, Bounds]:
    if bounds is None:
        return float(np.median(values)), inference.median_interval(values)
    return float(np.mean(values)), inference.mean_interval(values, *bounds) if len(values) > 1 else None


def _stated(values: Sequence[float], bounds: Bounds, form: str = ".2f") -> str:
    centre, interval = _estimate(values, bounds)
    if interval is None and len(values) > 1:
        return f"{centre:{form}} (range {min(values):{form}} to {max(values):{form}})"
    return f"{centre:{form}}" + (f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else "")


def _basis(count: int, units: str, more: str = "") -> str:
    return ONE_SEED if count < 2 else f"That is over {count} {units}, with 95% intervals{more}."


def _paired(records: Sequence[Record], key: str, levels: Sequence[Any]) -> str:
    (units, of_score), count = statistics.pairs(records, key, levels), 0
    parts: list[str] = []
    for label, path in _scores(records).items():
        if both := of_score(path):
            gaps, bounds = [float(b - a) for a, b in both], statistics.bounds_of(records, path)
            before, after = (_estimate(side, bounds)[0] for side in np.transpose(both).tolist())
            change = _stated(gaps, bounds and (bounds[0] - bounds[1], bounds[1] - bounds[0]), "+.2f")
            test = f", a change of {change}, p = {inference.signed_rank_p(gaps):.2g}" if len(gaps) > 1 else ""
            parts.append(f"{label} {'' if parts else 'goes '}from {before:.2f} to {after:.2f}{test}")
            count = max(count, len(gaps))
    basis = _basis(count, f"paired {units}", "; fewer than six cannot give a p below 0.05" * (count < 6))
    return f"From {key}={levels[0]} to {key}={levels[1]}, {'; '.join(parts)}. {basis}" if parts else ""


def _extremes(records: Sequence[Record], key: str | None) -> str:
    parts, units = [], "seeds"
    counts: list[int] = []
    for label, path in _scores(records).items():
        found = [(level, *statistics.by_unit(group, path)) for level, group in _levels(records, key)]
        found, bounds = [entry for entry in found if entry[2]], statistics.bounds_of(records, path)
        low, high = (pick(found, key=lambda entry: _estimate(entry[2], bounds)[0]) for pick in (min, max))
        ends = [f"{_stated(values, bounds)} at {level}" for level, _, values in (low, high)]
        if low is high:
            parts.append(f"{label} is {_stated(low[2], bounds)}" + " throughout" * (len(found) > 1))
        else:
            parts.append(f"{label} ranges from {' to '.join(ends)}")
        counts, units = [*counts, *(len(values) for _, _, values in found)], low[1]
    if not parts:
        return ""
    opening = f"Across {key}, {'; '.join(parts)}" if key else f"At the end, {listed(parts)}"
    return f"{opening}. {_basis(max(counts), units + ' at most' * (min(counts) < max(counts)))}"


def lead(records: Sequence[Record]) -> str:
    if not (finished := _finished(records)):
        return "No run has finished yet."
    if len(finished) == 1 and (own := finished[0].presentation.get("lead")):
        return str(own)
    key = next(iter(_keys(finished)), None)
    levels = [level for level, _ in _levels(finished, key)]
    if key == PARTNER and len(levels) > 2:  # then the partners are only the units
        key = None
    return (key and len(levels) == 2 and _paired(finished, key, levels)) or _extremes(finished, key)


def _draw(axes: Any, records: Sequence[Record], path: str, key: str | None, series: str | None) -> None:
    levels, bounds, all_series = _levels(records, key), statistics.bounds_of(records, path), _levels(records, series)
    values = [level for level, _ in levels]
    is_numeric = _is_numeric(levels)
    is_wide = is_numeric and values[0] > 0 and values[-1] / values[0] >= 8
    places = (np.log(values) if is_wide else np.array(values)) if is_numeric else np.arange(len(values))
    place_of, gap = dict(zip(map(repr, values), places, strict=True)), max(np.ptp(places), 1 - is_numeric) / 30
    for index, (name, members) in enumerate(all_series):
        dots: list[tuple[float, float]] = []
        line, shift = [], gap * (index - (len(all_series) - 1) / 2)
        for level, group in _levels(members, key):
            if scores := statistics.by_unit(group, path)[1]:
                (centre, interval), place = _estimate(scores, bounds), place_of[repr(level)] + shift
                dots += zip(place + gap * np.linspace(-0.4, 0.4, len(scores) + 2)[1:-1], scores, strict=True)
                line.append((place, centre, *(interval or (centre, centre))))
        if line:
            (x, centres, lows, highs), colour = np.transpose(line), COLOURS[index]
            axes.scatter(*np.transpose(dots), 9, colour, alpha=0.35, linewidths=0)
            axes.vlines(x, lows, highs, colour, linewidth=1.2)
            style = "o-" if is_numeric and len(values) <= 2 * MOST_TICKS else "o"
            axes.plot(x, centres, style, color=colour, markersize=5, linewidth=1, label=as_text(f"{series}={name}"))
    shown = np.unique(abs(places[:, None] - np.linspace(places[0], places[-1], 6)).argmin(0))
    shown = np.arange(len(values)) if len(values) <= (8 if is_numeric else MOST_TICKS) else shown
    labels = [f"{x:.3g}" if isinstance(x, float) else as_text(str(x)[-24:]) if key else "" for x in values]
    is_long = sum(len(labels[index]) + 1 for index in shown) > 30
    axes.set_xticks(places[shown], [labels[index] for index in shown], rotation=40 * is_long)
    axes.tick_params("x", labelrotation_mode="xtick", labelsize=9)
    axes.set(xlabel=as_text(key or "") + " (log scale)" * is_wide)
    axes.set_xlim(places[0] - gap * (3 if is_numeric else 10), places[-1] + gap * (3 if is_numeric else 10))
    axes.set_ylim((-0.03, 1.03) if bounds == (0, 1) else None)
    axes.spines[["top", "right"]].set_visible(False)


def plot(records: Sequence[Record]) -> Figure | None:
    """A column for each leading score, and a row for each swept key. One other key with few values gets colours."""
    records = _finished(records)
    if len(records) < 2 or not (scores := _scores(records)):
        return None
    keys: Sequence[str | None] = _keys(records)[:MOST_KEYS] or [None]
    few = [key for key in keys if key not in (None, PARTNER) and len(_levels(records, key)) <= MOST_SERIES]
    figure = Figure((max(3.1 * len(scores), 4.5), 2.9 * len(keys)), layout="constrained")
    for row, key in zip(figure.subplots(len(keys), len(scores), squeeze=False), keys, strict=True):
        series = next((other for other in few if other != key), None)
        for axes, (label, path) in zip(row, scores.items(), strict=True):
            _draw(axes, records, path, key, series)
            axes.set_title(as_text(label).replace(" on ", "\non ", 1), fontsize=10)
        if series:
            row[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False)
    return figure
