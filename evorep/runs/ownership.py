"""evorep replaces only what it wrote. A run's files are known by their checkpoint, and a report's by their content."""

import re
from collections.abc import Iterable
from pathlib import Path

from evorep.core.files import write_atomically
from evorep.core.settings import InputError
from evorep.runs import history, locks

MARK = "evorep"  # in each figure's metadata
REPORT = ("report.html", "runs.csv", "figures/sweep-curves.*", "figures/sweep-finding.*")
RUN = (
    *("config.yaml", "metrics.csv", "metrics-*.csv", "champion.json", "summary.json", "error.txt", history.NAME),
    *(locks.LOCK, "findings.json", "figures/*", *REPORT),
)
_SIGNS = {
    "report.html": rb"<title>evorep: ",
    "runs.csv": rb"\A\W*run\b.*\bseed\b.*\bstatus\b",
    "findings.json": rb'(?s)\A\{\s*"curves".*"headline"',
    "multirun.yaml": rb"_target_: evorep\.cli\.",
}


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    if not path.stat().st_size:  # there is nothing to lose
        return True
    if path.parent.name == "figures":  # those of 0.2.0 have no mark, but a page beside them
        page = path.parent.parent / ("report.html" if path.stem.endswith("curves") else "findings.json")
        is_listed = is_ours(page) and (page.suffix == ".html" or f'"{path.stem}.'.encode() in page.read_bytes())
        return is_listed or f"made by {MARK}".encode() in path.read_bytes()
    with path.open("rb") as file:
        return path.name in _SIGNS and bool(re.search(_SIGNS[path.name], file.read(2**16)))


def refuse_foreign(folder: Path, patterns: Iterable[str]) -> None:
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        if not is_ours(path):
            raise InputError(f"{path}: evorep did not write this, and would replace it; choose another folder")


def write_own(path: Path, content: str | bytes) -> None:
    refuse_foreign(path.parent, [path.name] if path.exists() else [])
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
