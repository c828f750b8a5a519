"""Runs and sweeps as pandas tables, for notebooks."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evorep.core.files import read_json
from evorep.core.settings import InputError, explained
from evorep.maze.network import genome_file as maze_file
from evorep.reports import records
from evorep.runs import history
from evorep.social import genome_file as social_file

_READERS: dict[str, Any] = {"social": social_file.from_document, "maze": maze_file.from_document}


def _collect(paths: tuple[str | Path, ...], with_curves: bool) -> list[records.Record]:
    if not paths:
        raise InputError("name the folder of a run or a sweep")
    return records.collect([Path(path).expanduser() for path in paths], with_curves)


def load_runs(*paths: str | Path) -> pd.DataFrame:
    """A row for each run at or under these folders, finished or not.

    The columns are `run` (its folder), the swept keys, `seed`, the numbers and words of `summary.json` by their dotted
    names, and then every other setting. `attrs["swept"]` lists the swept keys.

    >>> runs = evorep.run("seed=3,4", "generations=20", "analysis=false", folder="sweep")
    >>> evorep.load_runs("sweep")[["seed", "task.order", "status"]]
       seed  task.order    status
    0     3           2  finished
    1     4           2  finished
    >>> evorep.load_curves("sweep").groupby("seed").generation.max().tolist()
    [20, 20]
    >>> [specimen.partner.shape for specimen in evorep.load_champions("sweep")]
    [(16, 6), (16, 6)]
    """
    found = _collect(paths, False)
    rows = zip(records.as_rows(found), found, strict=True)
    frame = pd.DataFrame([row | {key: x for key, x in record.config.items() if key not in row} for row, record in rows])
    frame.attrs["swept"] = records.swept_keys(found)
    return frame


def load_curves(*paths: str | Path) -> pd.DataFrame:
    """Every row of these runs' `metrics.csv`, after the `run`, the swept keys and the `seed`."""
    found = _collect(paths, True)
    keys = list(dict.fromkeys([*records.swept_keys(found), "seed"]))
    lengths = [len(record.metrics.get("generation", ())) for record in found]
    runs = pd.DataFrame([{"run": str(x.folder)} | {key: x.config.get(key) for key in keys} for x in found])
    frame = runs.loc[runs.index.repeat(lengths)].reset_index(drop=True)
    for name in {name: None for record in found for name in record.metrics}:
        parts = [x.metrics.get(name, np.full(length, np.nan)) for x, length in zip(found, lengths, strict=True)]
        column = np.concatenate(parts)
        frame[name] = column.astype(int) if name in ("generation", "episodes") else column
    return frame


def load_champions(*paths: str | Path, generation: int | None = None) -> pd.Series:
    """Each run's champion, by its `run`, in the order of `load_runs`; None for a run that has none yet.

    It is a `Specimen` in the social model and the maze. In other tasks it is the content of the genome file, and a
    closed loop's `load(run)` makes a genome of that.

    Args:
        generation: takes each champion from the run's history, at the nearest logged generation.
    """

    def champion(folder: Path) -> Any:
        if generation is None and not (folder / "champion.json").exists():
            return None
        document = read_json(folder / "champion.json") if generation is None else history.nearest(folder, generation)[1]
        with explained(folder):
            return _READERS.get(str(document.get("model")), dict)(document)

    places = records.places([Path(path).expanduser() for path in paths])
    champions = np.fromiter(map(champion, places), object, len(places))
    return pd.Series(champions, pd.Index([*map(str, places)], name="run"), name="champion")
