"""report.html and runs.csv. A page holds its figures inline and needs no network."""

import base64
import io
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from evorep.core.display import dispensable
from evorep.core.files import as_json, remove_drafts
from evorep.model import Findings, Model, Picture, Table, cell, columns_of
from evorep.reports import finding, statistics
from evorep.reports.curves import CAPTION, plot_curves
from evorep.reports.records import PRESENTATION, Record, as_csv, read_record, swept_keys
from evorep.runs import locks, ownership

MOST_RUNS_IN_FULL = 4
DRAWING = threading.Lock()  # matplotlib is not thread-safe, and replicates finish on threads of their own


def _save_picture(folder: Path, picture: Picture) -> str:
    """Writes a figure as PNG for pages and as PDF for papers."""
    path, mark = folder / "figures" / picture.name, f"made by {ownership.MARK}"
    if isinstance(picture.content, bytes):
        ownership.write_own(Path(f"{path}.gif"), picture.content + mark.encode())  # viewers stop at a GIF's trailer
        return f"{picture.name}.gif"
    with DRAWING:
        if engine := picture.content.get_layout_engine():  # once, since saving would draw everything twice for it
            engine.execute(picture.content)
            picture.content.set_layout_engine(None)
    for suffix, metadata in (("png", {"Software": mark}), ("pdf", {"Creator": mark, "CreationDate": None})):
        content = io.BytesIO()
        with DRAWING:
            picture.content.savefig(content, format=suffix, dpi=150, metadata=metadata)
        ownership.write_own(Path(f"{path}.{suffix}"), content.getvalue())
    return f"{picture.name}.png"


def _saved(folder: Path, pictures: Sequence[Picture]) -> list[dict[str, str]]:
    figures = []
    for picture in pictures:
        with dispensable(f"the figure {picture.name}"):
            figures.append({"file": _save_picture(folder, picture), "caption": picture.caption})
    return figures


def _store_findings(folder: Path, model: Model, findings: Findings) -> dict[str, Any]:
    """Keeps what a page needs, so that reports can be made again without the task's code."""
    presentation = {
        "curves": list(model.curves),
        "headline": {label: path for label, path in model.headline.items() if path in columns_of(findings.values)},
        "leading": {label: path for label, path in model.leading.items() if path in columns_of(findings.values)},
        "meanings": model.meanings,
        "lead": findings.lead,
        "ranges": model.ranges(),
        "references": findings.references,
        "tables": [table._asdict() for table in findings.tables],
        "figures": _saved(folder, findings.pictures),
    }
    ownership.write_own(folder / PRESENTATION, as_json(presentation) + "\n")
    return presentation


def _images(folder: Path, figures: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    return [
        {
            "caption": figure["caption"],
            "source": f"data:image/{path.suffix[1:]};base64,{base64.b64encode(path.read_bytes()).decode()}",
        }
        for figure in figures
        if (path := folder / "figures" / Path(figure["file"]).name).exists()
    ]


def _section(title: str, folder: Path, shown: dict[str, Any]) -> dict[str, Any]:
    """A finding, its figure, more figures and then tables. A presentation of 0.2.0 has no finding."""
    images = _images(folder, shown["figures"])
    return {"title": title, "lead": shown.get("lead"), "images": images, "tables": shown["tables"]}


def _write_page(folder: Path, title: str, sections: list[dict[str, Any]], **more: Any) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("evorep.reports", "."), autoescape=True)
    templates.filters["cell"] = cell
    page = templates.get_template("report.html.j2").render(title=title, sections=sections, **more)
    ownership.write_own(folder / "report.html", page)


def write_analysis(folder: Path, title: str, model: Model, findings: Findings) -> None:
    stored = _store_findings(folder, model, findings)
    _write_page(folder, title, [_section("", folder, stored)], meanings=model.meanings)


def write_run_page(folder: Path, model: Model, findings: Findings, summary: dict[str, Any]) -> None:
    with dispensable(f"the page of {folder}"):
        _store_findings(folder, model, findings)
        records = [read_record(folder, summary)]
        _write(folder, records, main_tables(records))


def write_no_page(folder: Path, model: Model, findings: Findings) -> None:
    """For a run without analysis. If it was extended, its page is of an earlier champion."""
    with dispensable(f"the tables of {folder}"):
        _store_findings(folder, model, findings)
        if ownership.is_ours(folder / "report.html"):
            (folder / "report.html").unlink()


def main_tables(records: Sequence[Record]) -> list[Table]:
    return [statistics.overview(records), *statistics.comparisons(records)]


def write_report(folder: Path, records: Sequence[Record], tables: Sequence[Table], has_page: bool = True) -> None:
    """Writes runs.csv and report.html."""
    locks.check_writable(folder)
    ownership.refuse_foreign(folder, ownership.REPORT)
    if not locks.is_live(folder):
        remove_drafts(folder)
    ownership.write_own(folder / "runs.csv", as_csv(records))
    if has_page:
        _write(folder, records, tables)


def _write(folder: Path, records: Sequence[Record], tables: Sequence[Table]) -> None:
    pictures, is_single = [], len(records) == 1
    with DRAWING, dispensable("the figure of the finding"):
        if scores := finding.plot(records):
            pictures.append(Picture("sweep-finding", finding.CAPTION, scores))
    with DRAWING, dispensable("the curves"):
        if curves := plot_curves(records):
            pictures.append(Picture("curves" if is_single else "sweep-curves", CAPTION, curves))
    tables = [*tables, *statistics.correlations(records)]
    sections = [
        _section("", folder, {"lead": finding.lead(records), "figures": _saved(folder, pictures), "tables": tables})
    ]
    keys, columns = swept_keys(records), statistics.headline(records)
    for record in records if len(records) <= MOST_RUNS_IN_FULL else ():
        if record.presentation:
            title = ", ".join(["Champion", *(f"{key}={record.config.get(key)}" for key in keys)])
            sections.append(_section(title, record.folder, record.presentation))
    if is_single and len(sections) == 2:
        run, champion = sections
        sections = [run | {name: champion[name] + run[name] for name in ("images", "tables")}]
    runs = [
        {
            "name": (name := os.path.relpath(record.folder, folder)),
            "link": f"./{quote(name)}/report.html"
            if name != "." and (record.folder / "report.html").exists()
            else None,
            "status": record.status,
            "error": record.summary.get("error"),
            "cells": [str(record.config.get(key)) for key in keys]
            + [record.values.get(path) for path in ("generations", "episodes", *columns.values())],
        }
        for record in records
    ]
    _write_page(
        folder,
        folder.resolve().name,
        sections,
        meanings={name: text for x in records for name, text in x.presentation.get("meanings", {}).items()},
        runs=runs,
        header=[*keys, "generations run", "episodes", *columns],
        unfinished=sum(record.status != "finished" for record in records),
        settings={key: value for key, value in records[0].config.items() if key not in keys},
    )
