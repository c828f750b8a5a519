"""Takes the fast social search apart, at equal numbers of episodes: python experiments/ablate_social.py RESULTS.csv

The seeds take the paper's five tables in turn. Rows that the file has already are skipped, so it can be interrupted.
It ends by printing each variant's means, and its paired difference from the first of its group, with the range
over the tables.
"""

import csv
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

from evorep import social
from evorep.cli.hydra_adapter import composed
from evorep.cli.process import configure_jax
from evorep.evolution.devices import Placement
from evorep.runs.config import Job, parse

SEEDS = range(1000, 1020)
SMALL_EDITS = "~search.mutation +search.mutation._target_=evorep.social.small_edits search.blank_founders=false"
GROUPS = {  # by million episodes, the overrides of each variant
    2: {
        "fast": "",
        "random founders": "search.blank_founders=false",
        "accuracy and margin": "search.fitness={accuracy:1,margin:0.3,shortfall:0}",
        "no race": "search.race=[] search.repeats=1",
        "no connection cost": "search.fitness.connections=0",
        "small edits": SMALL_EDITS,
        "search=small_edits": "search=small_edits",
        "search=paper": "search=paper",
    },
    8: {
        "first order": "search=paper task.order=1",
        "first order without transmitters": "search=paper task.order=1 task.transmitters=false",
    },
    32: {"second order": "search=paper", "second order without transmitters": "search=paper task.transmitters=false"},
}


def runs(overrides: str, episodes: int, seeds: Sequence[int]) -> Iterator[list[object]]:
    """For each seed, a row with the champion's held-out performance halfway and at the end."""
    job = Job(parse(composed(overrides.split())))
    (loop,) = job.loops
    placement, generations = Placement(loop, jax.devices()[:1]), episodes // loop.episodes_used(1)
    for seed in seeds:
        partner, performances = social.paper_partner(seed % 5), []
        states = placement.start([np.uint32(seed)], [loop.stage.begin({"partner": partner}, None)])
        for until in (generations // 2, generations):
            states = placement.advance(states, [np.int32(until)])
            choosing, testing = (
                social.evaluate(key, loop.candidates(states[0]), partner, job.model.network, job.model.task, 64)
                for key in jax.random.split(jax.random.key(seed))
            )
            best = choosing.performance.argmax()
            performances.append(f"{testing.performance[best]:.4f}")
        yield [seed % 5, seed, generations, loop.episodes_used(generations), *performances, testing.connections[best]]


def stored(variant: str, column: str) -> dict[int, float]:
    rows = csv.DictReader(results.read_text().splitlines())
    return {int(row["seed"]): float(row[column]) for row in rows if row["variant"] == variant}


configure_jax()
results = Path(sys.argv[1])
if not results.exists():
    results.write_text("variant,table,seed,generations,episodes,halfway,performance,connections\n")
for millions, variants in GROUPS.items():
    for variant, overrides in variants.items():
        done = stored(variant, "performance")
        for row in runs(overrides, millions * 10**6, [seed for seed in SEEDS if seed not in done]):
            with results.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow([variant, *row])
            print(variant, *row, file=sys.stderr)
for variants in GROUPS.values():
    for variant in variants:
        for column in ("halfway", "performance"):
            own, first = stored(variant, column), stored(next(iter(variants)), column)
            gaps = np.reshape([own[seed] - first[seed] for seed in SEEDS], (-1, 5)).mean(0)  # the table is the unit
            spread = f"{gaps.mean():.2f} ({gaps.min():.2f} to {gaps.max():.2f})"
            print(f"{variant:37}{column:13}{np.mean(list(own.values())):.3f}   {spread}")
