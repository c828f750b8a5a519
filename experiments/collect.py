"""Keeps the small results of a sweep: python experiments/collect.py SWEEP_FOLDER experiments/results/NAME

Copies each run's champion, the sweep's curves, and a table of the headline scores.
"""

import csv
import shutil
import sys
from pathlib import Path

from evorep.runs import records, report, statistics

*sources, target = map(Path, sys.argv[1:])
report.write_report(sources)
runs = records.collect(sources)
keys = list(dict.fromkeys([*records.swept_keys(runs), "seed"]))
columns = ["status", "generations", "episodes", *statistics.headline(runs).values()]
target.mkdir(parents=True, exist_ok=True)
with (target / "runs.csv").open("w", newline="") as file:
    table = csv.writer(file, lineterminator="\n")
    table.writerow([*keys, *columns])
    for run in sorted(runs, key=lambda run: [run.config[key] for key in keys]):
        table.writerow([*(run.config[key] for key in keys), *(run.values.get(name) for name in columns)])
        name = "-".join(f"{key.split('.')[-1]}{run.config[key]}" for key in keys)
        shutil.copy(run.folder / "champion.json", target / f"{name}.json")
shutil.copy(sources[0] / "figures" / "sweep-curves.png", target / "curves.png")
