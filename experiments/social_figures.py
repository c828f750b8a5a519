"""The social paper's Figures 4 and 5: python experiments/social_figures.py [SWEEP] RESULTS

Figure 4 is drawn from the champions that collect.py has kept in RESULTS. Figure 5 is drawn from the sweep over both
orders, or without one from the curves that `collect.py --add` has kept.
"""

import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from evorep import social
from evorep.reports import records
from evorep.reports.curves import COLOURS


def figure_4(target):
    """The paper shows one successful second order run. This shows the median one, and a first order one to compare."""
    figure = Figure((9.5, 8.4), layout="constrained")
    for axes, order, name in zip(figure.subplots(2), (2, 1), ("Second", "First"), strict=True):
        task, measured = social.Task(order=order), []
        for path in sorted((target / "champions").glob(f"order={order}-*.json")):
            network, genome, partner = social.load(path)
            measured.append(social.controlled_representationality(jax.random.key(0), genome, partner, network, task)[0])
        social.plot_weights(axes, measured[np.argsort([x.representationality for x in measured])[len(measured) // 2]])
        axes.set_title(f"{name} order learner", loc="right")
    figure.savefig(target / "figure-4.png", dpi=110)


def swept(sweep):
    """The order, partner and curves of each run."""
    for run in records.collect([sweep]):
        if run.status == "finished":
            yield run.config["task.order"], social.load(run.folder).partner, run.metrics


def kept(target):
    for (order, seed), curves in pd.read_csv(target / "curves.csv").groupby(["task.order", "seed"]):
        (champion,) = (target / "champions").glob(f"order={order}-*seed={seed}.json")
        yield order, social.load(champion).partner, curves


def figure_5(runs, target):
    """Partners are shown, as in the paper, while each can have its own colour. More get a median in their place."""
    tables = {partner.tobytes(): partner for _, partner, _ in runs}
    colours = dict(zip(tables, COLOURS, strict=False)) if len(tables) <= len(COLOURS) else {}
    figure = Figure((11, 8 if colours else 5.5), layout="constrained")
    above, below = figure.subfigures(2, 1, height_ratios=(2, 1.2)) if colours else (figure, None)
    panels = above.subplots(2, 2, sharex="col", sharey=True)
    for row, name in zip(panels, ("performance", "representationality"), strict=True):
        for order, axes in enumerate(row, 1):
            own = [(partner.tobytes(), curves) for its_order, partner, curves in runs if its_order == order]
            for table, curves in own:
                axes.plot(curves["generation"], curves[name], color=colours.get(table, "0.7"), linewidth=0.8)
            if not colours:
                median = np.median([curves[name] for _, curves in own], 0)
                axes.plot(own[0][1]["generation"], median, color=COLOURS[0], label=f"median of {len(own)} runs")
        row[0].set(ylabel=name, ylim=(-0.03, 1.03))
    for top, bottom, order in zip(*panels, ("First", "Second"), strict=True):
        top.set_title(f"{order} order, measured on its own task")
        bottom.set_xlabel("generation")
        bottom.xaxis.set_major_formatter(EngFormatter(sep=""))
    if colours:
        for axes, (name, table) in zip(below.subplots(1, len(tables), squeeze=False)[0], tables.items(), strict=True):
            social.plot_partner(axes, table)
            axes.set_title("\N{BLACK SQUARE} partner", color=colours[name])
    else:
        panels[0, 0].legend(loc="lower right", frameon=False)
    figure.savefig(target / "figure-5.png", dpi=110)


*sweeps, results = map(Path, sys.argv[1:])
figure_4(results)
figure_5([*(swept(*sweeps) if sweeps else kept(results))], results)
