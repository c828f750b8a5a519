"""What benchmark.py times, in words that version 0.2.0 understands too. Prints milliseconds as JSON.

python experiments/workloads.py scoring|plain|generations CORES
"""

import json
import os
import sys
import time
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURES, CORES = ROOT / "tests" / "fixtures", int(sys.argv[2])
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])  # before JAX sizes its thread pool
sys.path.append(str(ROOT / "tests"))

import jax
import numba
import numpy as np
import reference_maze
import reference_social
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import evorep
from evorep import maze, repeat, social, take
from evorep.evolution.devices import Placement
from evorep.runs.config import Job, parse

jax.config.update("jax_num_cpu_devices", CORES)
SOCIAL = {
    "best-second-order": evorep.champion("best-second-order"),
    "paper-search": FIXTURES / "social-paper-search.json",
}
MAZE = {name: FIXTURES / f"maze-{name}.json" for name in ("witness", "evolved", "unsolved", "five-grids")}
SEARCHES = {
    "social, paper search": (1000, "search=paper", "task.partner=own", f"init={SOCIAL['paper-search']}"),
    "social, fast search": (500, "init=best-second-order"),
    "social, A0 stage": (1000, "task.partner=evolve"),
    "maze, fast search": (20, "task=maze", f"init={MAZE['evolved']}"),
}
KEY = jax.random.key(0)


def fastest(function, *arguments, tries=20):
    """After a first call that compiles."""
    times = []
    for _ in range(tries + 1):
        start = time.perf_counter()
        jax.block_until_ready(function(*arguments))
        times.append(time.perf_counter() - start)
    return 1e3 * min(times[1:])


def distinct(genome, field, count):
    """Copies that differ by far too little to matter, so that no score can be shared."""
    genes = np.asarray(getattr(genome, field)) * (1 - 1e-6 * np.arange(count, dtype=np.float32))[:, None]
    return jax.device_put(repeat(genome, count)._replace(**{field: genes}))


def social_work(path):
    network, genome, partner = social.load(path)
    return network, genome, social.Task().sample(KEY, partner)


def maze_work():
    mazes, conditions = maze.generate(KEY, 64, split="test"), np.resize([0, 0, 1, 2], 64)
    return mazes, conditions, maze.Task().begin(KEY, mazes, conditions)


def scoring():
    for name, path in SOCIAL.items():
        network, genome, episodes = social_work(path)
        score, genomes = partial(social.score, episodes=episodes, network=network), distinct(genome, "bias", 160)
        yield f"social, {name}", fastest(score, genomes)
        halves = jax.tree.map(lambda genes: genes.reshape(2, 80, -1), genomes)
        yield f"social, {name}, in a caller's vmap", fastest(jax.jit(jax.vmap(score)), halves)
    episodes = maze_work()[2]
    for name, path in MAZE.items():
        yield f"maze, {name}", fastest(maze.score, distinct(maze.load(path).genome, "weight", 8), episodes) / 8


def plain():
    """The tests' references, compiled by Numba."""
    for module, names in (
        (reference_social, "propagate live"),
        (reference_maze, "is_open distances synapses update episode"),
    ):
        for name in names.split():
            setattr(module, name, numba.njit(getattr(module, name)))

    def live(genes, script):
        return [reference_social.live(*genes, *one, 9)[0].shape for _ in range(160) for one in script]

    def play(genes, mazes, conditions, noise):
        for index, condition in enumerate(conditions):
            one = take(mazes, index)
            blockage = (one.sites[condition - 1], one.approaches[condition - 1])
            marks = [divmod(int(cell), 7) for cell in (one.start, one.goal, *blockage)]
            blocked = marks[2:] if condition else [(-1, -1)] * 2
            reference_maze.episode(*genes, one.open, *marks[:2], *blocked, noise, 150, 24, np.full(len(noise), -1))

    for name, path in SOCIAL.items():
        network, genome, episodes = social_work(path)
        script = list(zip(np.asarray(episodes.environment), np.asarray(episodes.action), strict=True))
        yield f"social, {name}", fastest(live, reference_social.unpack(network, genome), script, tries=3)
    mazes, conditions, episodes = jax.device_get(maze_work())
    noise = np.random.default_rng(0).random(maze.longest(episodes), np.float32)
    for name, path in MAZE.items():
        genes = reference_maze.unpack(json.loads(path.read_text()))
        yield f"maze, {name}", fastest(play, genes, mazes, conditions, noise, tries=1)


def generations():
    """Whole ones, as the command runs them."""
    for name, (count, *overrides) in SEARCHES.items():
        with initialize_config_dir(str(Path(evorep.__file__).parent.parent / "conf"), version_base="1.3"):
            job = Job(parse(OmegaConf.to_container(compose("config", overrides))))
        loop = job.loops[0]
        placement = Placement(loop, jax.devices()[: 1 if getattr(loop.stage, "uses_all_cores", False) else None])
        states = placement.start([np.uint32(0)], [loop.stage.begin(job.prepare(0), None)])
        yield name, fastest(placement.advance, states, [np.int32(count)], tries=3) / count


print(json.dumps(dict({"scoring": scoring, "plain": plain, "generations": generations}[sys.argv[1]]())))
