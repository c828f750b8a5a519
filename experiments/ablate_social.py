"""Takes the fast social search apart, at equal numbers of episodes: python experiments/ablate_social.py RESULTS.csv

Each variant runs on the paper's five tables. Rows that the file has already are skipped, so it can be interrupted.
"""

import csv
import sys
from pathlib import Path

import jax
import numpy as np
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from evorep import social
from evorep.cli.process import configure_jax
from evorep.cli.run import CONF
from evorep.evolution.devices import Placement
from evorep.runs.config import Job, parse

SMALL_EDITS = "~search.mutation +search.mutation._target_=evorep.social.small_edits search.blank_founders=false"
VARIANTS = {  # million episodes, and overrides
    "fast": (2, ""),
    "no race": (2, "search.race=[] search.repeats=1"),
    "accuracy and margin": (2, "search.fitness={accuracy:1,margin:0.3,shortfall:0}"),
    "no connection cost": (2, "search.fitness.connections=0"),
    "random founders": (2, "search.blank_founders=false"),
    "small edits": (2, SMALL_EDITS),
    "search=small_edits": (2, "search=small_edits"),
    "search=paper": (2, "search=paper"),
    "first order, search=paper": (8, "search=paper task.order=1"),
    "the same without transmitters": (8, "search=paper task.order=1 task.transmitters=false"),
}

configure_jax()
results = Path(sys.argv[1])
if not results.exists():
    results.write_text("variant,table,seed,generations,episodes,performance,connections\n")
done = {(row["variant"], int(row["table"])) for row in csv.DictReader(results.read_text().splitlines())}
for variant, (millions, overrides) in VARIANTS.items():
    with initialize_config_dir(str(CONF), version_base="1.3"):
        job = Job(parse(OmegaConf.to_container(compose("config", overrides.split()))))
    (loop,) = job.loops
    placement, generations = Placement(loop, jax.devices()[:1]), millions * 10**6 // loop.episodes_used(1)
    for table in [table for table in range(5) if (variant, table) not in done]:
        seed, partner = 1000 + table, social.paper_partner(table)
        states = placement.start([np.uint32(seed)], [{"partner": partner}])
        candidates = loop.candidates(placement.advance(states, [np.int32(generations)])[0])
        choosing, testing = (
            social.evaluate(key, candidates, partner, social.Network(), job.model.task, 64)
            for key in jax.random.split(jax.random.key(seed))
        )
        best = choosing.performance.argmax()
        scores = [f"{testing.performance[best]:.4f}", int(testing.connections[best])]
        row = [variant, table, seed, generations, loop.episodes_used(generations), *scores]
        with results.open("a", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(row)
        print(*row, flush=True)
