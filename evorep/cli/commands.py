"""`resume`, `report`, `evaluate` and `analyze`."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from evorep.cli import arguments, process, terminal
from evorep.cli.errors import explain
from evorep.cli.naming import fresh_name
from evorep.core import names, resources
from evorep.core.display import dispensable
from evorep.core.files import as_json, is_checkpoint
from evorep.core.settings import InputError, Settings, explained
from evorep.core.threads import on_cpu
from evorep.model import Table
from evorep.reports import records
from evorep.runs import checkpoint, locks, ownership
from evorep.runs.config import OPERATIONAL, Distributed, Generation, Seed, code_named
from evorep.runs.folder import awaits_analysis, find_runs
from evorep.runs.targets import open_target
lazy from evorep.reports import pages
lazy from evorep.reports.finding import lead
lazy from evorep.reports.timeline import with_history
lazy from evorep.runs import launch


class _Options(Settings):
    task: dict[str, Any] = {}  # noqa: RUF012
    seed: Seed = 0
    output: str | None = None
    generation: Generation | None = None


def _parsed(overrides: Sequence[str]) -> list[Any]:
    try:
        return OverridesParser.create().parse_overrides([*map(arguments.quoted, overrides)])
    except HydraException as error:
        raise InputError(f"{str(error).splitlines()[0]}; write overrides as key=value") from error


def _nested(parsed: Sequence[Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for override in parsed:
        if override.is_sweep_override():
            raise InputError(f"{override.input_line}: only evorep run -m sweeps; give one value")
        if override.is_delete():
            raise InputError(f"{override.input_line}: only evorep run deletes keys; give a value")
        *parents, last = override.key_or_group.split(".")
        node = tree
        for name in parents:
            if not isinstance(node := node.setdefault(name, {}), dict):
                raise InputError(f"{override.key_or_group}: {name} has been given a value already")
        node[last] = override.value()
    return tree


def _folder(path: Path) -> Path:
    return path.parent if is_checkpoint(path) and path.is_file() else path


def report(folders: Sequence[Path], is_asked_for: bool = True) -> int:
    """Unless it `is_asked_for`, runs that have skipped their analysis get no page either."""
    found = records.collect(folders := [*map(_folder, folders)])
    terminal.show(tables := pages.main_tables(found), lead(found))
    has_page = is_asked_for or not all(record.summary.get("analysed") is False for record in found)
    pages.write_report(folders[0], found, tables, has_page)
    print(f"\nReport: {folders[0] / ('report.html' if has_page else 'runs.csv')}")
    return 0


def resume(folder: Path, overrides: Sequence[str]) -> int:
    folder, parsed = _folder(folder), _parsed(overrides)
    trusted = {(x.key_or_group, str(x.value())) for x in parsed if x.key_or_group in names.KEYS}
    changes = _nested([override for override in parsed if override.key_or_group not in names.KEYS])
    allowed = ["generations", *(key for key in OPERATIONAL if key not in ("replicates", "objective"))]
    if trusted:
        configs = [records.read_record(place).config for place in find_runs(folder)]
        changes |= {key: path for key, path in trusted if all(config.get(key) != path for config in configs)}
    for key in changes:
        if key not in allowed:
            raise InputError(
                f"{key}: resuming can change only {', '.join(allowed)}; start a new run with init={folder}"
            )
    names.given.update(path for _, path in trusted)
    process.configure_jax()
    if changes.get("distributed") is not None:
        with explained(key="distributed"):
            process.join(Distributed.model_validate(changes["distributed"]), folder)
    statuses = [explain(failure) for failure in launch.resume(folder, changes)]
    if jax.process_index() == 0 and (not statuses or len(find_runs(folder)) > 1):
        with dispensable("the report"):
            report([folder], is_asked_for=False)
    return min(statuses, default=0)


def _catch_up(folder: Path, waiting: Sequence[Path]) -> int:
    """Makes what `analysis=false` left out, in the runs' own folders."""
    statuses = [explain(failure) for failure in launch.resume(folder, {"analysis": True}, waiting)]
    with dispensable("the report"):
        report([folder])
    return min(statuses, default=0)


def examine(command: str, target: str, overrides: Sequence[str], wants_json: bool) -> int:
    parsed = _parsed(overrides)
    is_bare = not wants_json and all(override.key_or_group in names.KEYS for override in parsed)
    if command == "analyze" and is_bare and (folder := Path(target)).is_dir():
        if waiting := [*filter(awaits_analysis, found := find_runs(folder))]:
            names.given.update(str(override.value()) for override in parsed)
            process.configure_jax()
            return _catch_up(folder, waiting)
        if found and folder not in found:
            raise InputError(f"{folder}: none of its runs awaits an analysis; name a single run, or use evorep report")
    with explained():
        options = _Options.model_validate(_nested(parsed))
    if options.output:
        if any(Path(options.output, name).exists() for name in (checkpoint.NAME, "runs.csv")):
            raise InputError(f"output: {options.output} holds a run's own report; choose another folder")
        locks.check_writable(Path(options.output))
        ownership.refuse_foreign(Path(options.output), ("report.html", "findings.json"))
    names.given.update(str(path) for _, path in code_named({"task": options.task}))
    process.configure_jax()
    with on_cpu():
        model, document, task, origin, generation = open_target(target, options.task, options.generation)
        needed = model.bytes_to_examine(command == "analyze")
        resources.check_fits(needed, resources.free_memory(), "lower the sizes under task")
        findings = getattr(model, command)(key := jax.random.key(options.seed), document)
        if command == "analyze" and Path(target).is_dir() and generation is None:
            findings = with_history(findings, Path(target), model, key)
    settings = ", ".join(f"{key}={value}" for key, value in task.items() if value is not None and key != "_target_")
    heading = Table(f"Task: {task['_target_']}", [], [], f"{settings}\nFrom {origin}.")
    kept = {} if generation is None else {"generation": generation}
    said = f"This is the champion of generation {generation}, the nearest that the run kept. " if kept else ""
    findings = dataclasses.replace(findings, tables=[heading, *findings.tables], lead=said + findings.lead)
    if wants_json:
        print(as_json({"task": task} | kept | findings.values))
    else:
        terminal.show(findings.tables, findings.lead)
    if findings.pictures or options.output:
        with dispensable("the page, which output= can put elsewhere"):
            folder = Path(options.output or Path("outputs", f"{command}-{fresh_name()}"))
            locks.check_writable(folder)
            pages.write_analysis(folder, target, model, findings)
            print(f"\nFigures: {folder / 'report.html'}", file=sys.stderr if wants_json else sys.stdout)
    return 0
