"""Success against the world's width, for kept champions: python experiments/maze_widths.py

It takes the large_maze champions, and those of the default search with the same seeds. Each row is 32 held-out mazes
in every condition. The widest worlds take minutes.
"""

from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from evorep import maze
from evorep.maze.trials import in_every_condition
from evorep.reports.curves import COLOURS

RESULTS, MAZES = Path(__file__).parent / "results", 32
EVOLVED = {"large_maze": 15, "maze": 7}
who = [(name, seed) for name in EVOLVED for seed in range(1000, 1005)]
genomes = [maze.load(RESULTS / name / "champions" / f"seed={seed}.json").genome for name, seed in who]
genomes, rows = jax.tree.map(lambda *genes: np.stack(genes), *genomes), []
for width in range(7, 32, 4):
    task, key = maze.Task(world=width), jax.random.key(width)
    episodes = task.begin(key, *in_every_condition(maze.generate(key, MAZES, task, "test")))
    for (name, seed), success in zip(who, maze.score(genomes, episodes, task).by_condition.tolist(), strict=True):
        rows.append([EVOLVED[name], seed, width, *success])
table = pd.DataFrame(rows, columns=["evolved_at", "seed", "width", *maze.CONDITIONS])
table.to_csv(RESULTS / "large_maze" / "widths.csv", index=False, float_format="%.3f")
print(table.groupby(["evolved_at", "width"])[[*maze.CONDITIONS]].mean().round(2))

figure = Figure((9.5, 3.2), layout="constrained")
for axes, condition in zip(figure.subplots(1, 3, sharey=True), maze.CONDITIONS, strict=True):
    for (evolved_at, own), colour in zip(table.groupby("evolved_at"), COLOURS[1::-1], strict=True):
        each = own.pivot(index="width", columns="seed", values=condition)
        axes.plot(each, color=colour, linewidth=0.6, alpha=0.5)
        axes.plot(each.mean(axis=1), "o-", color=colour, label=f"evolved {evolved_at} wide")
    axes.set(title=condition.replace("_", " "), xlabel="width", xticks=each.index, ylim=(-0.03, 1.03))
figure.axes[0].set_ylabel("success")
figure.axes[0].legend(frameon=False, loc="lower left")
figure.savefig(RESULTS / "large_maze" / "widths.png", dpi=110)
