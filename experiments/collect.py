"""Keeps the small results of a sweep: python experiments/collect.py [--add] SWEEP_FOLDER... experiments/results/NAME

Copies each run's champion, the sweep's curves, a row of scores for each run, and the report's statistics.
With --add the runs join those that are kept already, so that a long experiment can be run in parts. They must have the
same settings but for the kept rows' keys. Their curves are then kept as numbers too, in curves.csv.
The figure has the runs in that file, and the baselines of those just added.
"""

import csv
import json
import shutil
import sys
from pathlib import Path

import pandas as pd

from evorep.model import cell
from evorep.reports import pages, records, statistics
from evorep.reports.curves import plot_curves

MORE = ("mean_success", "activation_peak.", "essential_circuits.", "circuit.", "second_order_learning.network.")
MORE += ("baselines.repeat_last.performance", "interchange_controls.", "by_kind.", "partner_penalty")
MORE += (
    "baselines.repeating_observer.performance",
    "baselines.backpropagation.performance",
    "correspondence_set_sizes.",
)


def parsed(text):
    try:
        return json.loads(text.lower() or "null")
    except ValueError:
        return text


def kept(like):
    """The keys of the kept rows, and the rows as runs that are otherwise `like` a new one."""
    header, *rows = csv.reader((target / "runs.csv").read_text().splitlines())
    keys, found = header[: header.index("seed") + 1], []
    curves = pd.read_csv(target / "curves.csv").groupby(keys) if (target / "curves.csv").exists() else ()
    metrics = {key: {name: x.to_numpy() for name, x in group.drop(columns=keys).items()} for key, group in curves}
    for row in rows:
        values = dict(zip(header, map(parsed, row), strict=True))
        config, own = like.config | {key: values[key] for key in keys}, tuple(values[key] for key in keys)
        found.append(
            records.Record(target, config, values, like.presentation | {"references": {}}, metrics.get(own, {}))
        )
    return keys, found


def identity(run):
    return tuple(run.config[key] for key in keys)


adds = sys.argv[1] == "--add"
*sources, target = map(Path, sys.argv[1 + adds :])
runs = [run for run in records.collect(sources) if run.status == "finished" or not adds]
keys, earlier = kept(runs[0]) if adds else (list(dict.fromkeys([*records.swept_keys(runs), "seed"])), [])
if strays := {*records.swept_keys(runs)} - {*keys}:
    sys.exit(f"the runs differ in {', '.join(strays)}, for which the kept rows have no column")
(target / "champions").mkdir(parents=True, exist_ok=True)
for run in runs:
    name = "-".join(f"{key.split('.')[-1]}={run.config[key]}" for key in keys)
    if run.status == "finished":
        shutil.copy(run.folder / "champion.json", target / "champions" / f"{name}.json")

runs = sorted({identity(run): run for run in (*earlier, *runs)}.values(), key=identity)
columns = [name for name in ("status", "generations", "episodes") if name not in keys]
columns += statistics.headline(runs).values()
columns += {name: None for run in runs for name in run.values if name.startswith(MORE) and name not in columns}
with (target / "runs.csv").open("w", newline="") as file:
    table = csv.writer(file, lineterminator="\n")
    table.writerow([*keys, *columns])
    table.writerows([*identity(run), *(cell(run.values.get(name)) for name in columns)] for run in runs)
with (target / "statistics.md").open("w") as file:
    for title, header, rows, note in (*pages.main_tables(runs), *statistics.correlations(runs)):
        lines = [f"| {' | '.join(map(cell, row))} |" for row in (header, ["---"] * len(header), *rows)]
        print(f"## {title}", "\n".join(lines), *filter(None, [note]), sep="\n\n", end="\n\n", file=file)
plot_curves(runs).savefig(target / "curves.png", dpi=110)
if adds:
    names = ["generation", *runs[0].presentation["curves"]]
    parts = [
        dict(zip(keys, identity(x), strict=True)) | {name: x.metrics[name] for name in names} for x in runs if x.metrics
    ]
    pd.concat(map(pd.DataFrame, parts)).to_csv(target / "curves.csv", index=False, float_format="%.7g")
