"""The entry point: picks a command, and loads only what that needs."""

import argparse
import gc
import os
import re
import signal
import sys
from importlib.metadata import version
from pathlib import Path

from evorep.cli.errors import explain
from evorep.core import display, names
from evorep.runs import signals
lazy from evorep.cli import commands, run


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("evorep", description="Evolve plastic networks and look for representations.")
    parser.add_argument("--version", action="version", version=version("evorep"))
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", help="evolve; takes Hydra's flags and overrides (see evorep run --help)")
    commands.add_parser("check", help="look for mistakes in a task or search of your own; takes what run does")
    resume = commands.add_parser("resume", help="continue or extend a run, or every unfinished run of a sweep")
    resume.add_argument("folder", type=Path)
    resume.add_argument("overrides", nargs="*", metavar="key=value", help="such as generations=50000")
    for name, purpose in (
        ("evaluate", "score a genome on fresh episodes, beside the baselines"),
        ("analyze", "representation, lesion and circuit analysis, with figures"),
    ):
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument(
            "target", help="a genome file, a run folder, or best-first-order, best-second-order or best-maze"
        )
        command.add_argument("overrides", nargs="*", metavar="key=value", help="task.* keys, generation, seed, output")
        command.add_argument("--json", action="store_true", help="print one JSON object")
    report = commands.add_parser("report", help="write runs.csv and report.html into the first folder")
    report.add_argument("folders", nargs="+", type=Path)
    return parser


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["run"]:
        return run.run(arguments[1:])
    if arguments[:1] == ["check"]:
        return run.check(arguments[1:])
    if arguments[:1] == ["-sc"]:  # Hydra's completion script calls the bare command, with the whole line
        line = re.fullmatch(r"(\s*\S+)\s+run(\s.*)", os.environ.get("COMP_LINE", ""), re.DOTALL)
        os.environ["COMP_LINE"] = line[1] + line[2] if line else ""
        return run.run(arguments) if line else 0
    # A flag between two overrides would otherwise end the list of them.
    options = _parser().parse_args(sorted(arguments, key=lambda argument: argument == "--json"))
    if options.command == "resume":
        return commands.resume(options.folder, options.overrides)
    if options.command == "report":
        return commands.report(options.folders)
    return commands.examine(options.command, options.target, options.overrides, options.json)


def main(arguments: list[str] | None = None) -> int:
    display.outlive_readers()
    names.given.clear()
    if arguments is None:  # a run has handlers of its own; nothing else has work to save, or threads worth waiting for
        signal.signal(signal.SIGINT, lambda number, _: signals.leave_at_once(128 + number))
        gc.set_threshold(50_000)  # tracing and drawing make many objects, and little garbage
    try:
        return _dispatch(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        return explain(error)
    finally:
        if arguments is None:
            gc.freeze()  # collecting JAX's objects on the way out takes half a second
