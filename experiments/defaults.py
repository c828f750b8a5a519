"""Each model's default search, started from an evolved genome so that every kernel has work."""

import jax
import numpy as np
from released import ROOT

from evorep.cli.hydra_adapter import composed
from evorep.runs.config import Job, parse

CHAMPIONS = {
    "social": "best-second-order",
    "maze": ROOT / "tests/fixtures/maze-five-grids.json",
    "belief": ROOT / "experiments/results/belief/champions/attendance=0.5-seed=1000.json",
}


def started(model, search="fast", **task):
    """The last stage's loop, and its state after a few generations on the CPU."""
    champion = CHAMPIONS[model]
    if task.get("partner") == "own":  # which needs a base behaviour
        champion = ROOT / "tests/fixtures/social-paper-search.json"
    settings = composed([f"task={model}", f"search={search}", *(f"task.{key}={value}" for key, value in task.items())])
    job = Job(parse(settings | {"generations": 1, "init": str(champion)}))
    with jax.default_device(jax.devices("cpu")[0]):
        loop = job.loops[-1]
        state = loop.start(np.uint32(0), loop.stage.begin(job.prepare(0), None))
        return loop, jax.device_get(loop.advance(state, np.int32(3)))
