"""Reads run folders, finished or not, into one tidy table."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from evorep.core import tables
from evorep.core.display import dispensable
from evorep.core.files import read_json, read_text, read_yaml
from evorep.core.settings import InputError, flattened
from evorep.model import columns_of
from evorep.runs.checkpoint import MOST_HEADER_BYTES
from evorep.runs.config import OPERATIONAL
from evorep.runs.folder import find_runs, stored_header
from evorep.runs.locks import is_live

PRESENTATION = "findings.json"


@dataclass
class Record:
    """One run as its files describe it. `presentation` is its tables, captions and choice of curves."""

    folder: Path
    config: dict[str, Any]
    summary: dict[str, Any]
    presentation: dict[str, Any]
    metrics: dict[str, np.ndarray]

    @property
    def status(self) -> str:
        return self.summary["status"]

    @cached_property
    def values(self) -> dict[str, Any]:
        return columns_of({name: value for name, value in self.summary.items() if name != "task"})

    def number(self, path: str) -> Any:
        value = self.values.get(path)
        return value if isinstance(value, int | float) and math.isfinite(value) else None


def _read_config(folder: Path) -> dict[str, Any]:
    """From the checkpoint if need be, which takes longer."""
    try:
        if "task._target_" not in (config := flattened(read_yaml(folder / "config.yaml"))):
            raise InputError(f"{folder / 'config.yaml'}: names no task")
    except InputError:
        if (header := stored_header(folder)) is None:
            raise
        return flattened(header.config)
    return config


def read_record(folder: Path, summary: dict[str, Any] | None = None, in_full: bool = True) -> Record:
    """A run whose files cannot be read is listed as failed, so that it does not hold up a sweep's report.

    Unless it is read `in_full`, it has no presentation or metrics.
    """

    def optional(name: str) -> dict[str, Any]:
        return read_json(folder / name) if (folder / name).exists() else {}

    try:
        config, summary = _read_config(folder), summary or {"status": "not started"} | optional("summary.json")
        if summary["status"] == "running" and not is_live(folder):
            summary["status"] = "interrupted"
        if ran_as := summary.get("versions", {}).get("search"):
            config["search.version"] = str(ran_as).removeprefix(f"{config.get('search.name')}-")
        elif "search.version" in config:
            config["search.version"] = str(config["search.version"])
    except (InputError, AttributeError) as error:
        return Record(folder, {}, {"status": "failed", "error": f"unreadable: {error}".splitlines()[0]}, {}, {})
    record = Record(folder, config, summary, {}, {})
    if not in_full:
        return record
    with dispensable("a run's tables"):
        record.presentation = optional(PRESENTATION) if summary["status"] == "finished" else {}
    with dispensable("a run's curves"):
        record.metrics = _read_metrics(folder / "metrics.csv", summary["status"] == "finished")
    return record


def _read_metrics(path: Path, is_whole: bool) -> dict[str, np.ndarray]:
    text = read_text(path, MOST_HEADER_BYTES) if path.exists() else ""
    if not (lines := tables.rows(text if is_whole else text.rpartition("\n")[0])):  # it may have stopped amid a line
        return {}
    start = next((index for index, (_, row) in enumerate(lines) if "generation" in map(str.casefold, row)), None)
    if start is None:
        raise InputError(f"{path}: no line names the column 'generation'")
    (_, names), *body = lines[start:]
    columns = {}
    for place, name in enumerate(names if "generation" in names else map(str.casefold, names)):
        cells = [row[place] if place < len(row) else "" for _, row in body]
        if name in ("generation", "episodes"):  # whole numbers, so a mark before three digits is for thousands
            cells = [re.sub(r"[., ]", "", x) if re.fullmatch(r"[1-9]\d{0,2}([., ]\d{3})+", x) else x for x in cells]
        are_numbers = [*map(tables.is_number, cells)]
        if name and body and all(are_numbers):
            columns[name] = np.array(cells, float)
        elif (name and any(are_numbers)) or (name == "generation" and body):  # any other column is someone's notes
            raise InputError(f"{path}, line {body[are_numbers.index(False)][0]}: {name} should be a number")
    return columns


def places(folders: Sequence[Path]) -> list[Path]:
    """The runs at or under these folders, each once."""
    distinct: dict[Path, Path] = {}
    for folder in folders:
        if not (found := find_runs(folder)):
            raise InputError(f"{folder}: holds no run")
        distinct |= {place.resolve(): place for place in found}
    return [*distinct.values()]


def collect(folders: Sequence[Path], in_full: bool = True) -> list[Record]:
    return [read_record(place, None, in_full) for place in places(folders)]


def swept_keys(records: Sequence[Record]) -> list[str]:
    """The keys that differ between runs, less those that merely follow from the choice of task or search."""
    configs = [record.config for record in records if record.config]
    keys = [key for key in {key: None for config in configs for key in config} if key.split(".")[0] not in OPERATIONAL]

    def varies(key: str, given: Sequence[str] = ()) -> bool:
        pairs = {(repr([config.get(name) for name in given]), repr(config.get(key))) for config in configs}
        return len(pairs) > len({group for group, _ in pairs})

    leading = {"task": ["task._target_"], "search": ["task._target_", "search.name"]}
    keys = [key for key in keys if any(config.get(key) != configs[0].get(key) for config in configs)]  # quick, for most
    return [key for key in keys if varies(key, [name for name in leading.get(key.split(".")[0], []) if name != key])]


def in_order(value: Any) -> tuple[bool, Any]:
    return (False, value) if isinstance(value, int | float) else (True, str(value))


def conditions(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Runs that differ in their seed alone, by a label. A search's versions differ in `search.version`."""
    keys = [key for key in swept_keys(records) if key != "seed"]
    groups: dict[str, list[Record]] = {}
    for record in sorted(records, key=lambda record: [in_order(record.config.get(key)) for key in keys]):
        if record.config:
            groups.setdefault(", ".join(f"{key}={record.config.get(key)}" for key in keys), []).append(record)
    return groups


def as_rows(records: Sequence[Record]) -> list[dict[str, Any]]:
    keys = list(dict.fromkeys([*swept_keys(records), "seed"]))
    return [
        {"run": str(x.folder)}
        | {key: x.config.get(key) for key in keys}
        | {f"{name}_run" if name in keys else name: value for name, value in x.values.items()}
        for x in records
    ]


def as_csv(records: Sequence[Record]) -> str:
    rows, text = as_rows(records), io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
