"""`evorep run` for a script or a notebook."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd

from evorep.cli.arguments import in_quotes, is_sweep
from evorep.cli.naming import fresh_name
from evorep.core.settings import InputError
from evorep.reports.frames import load_runs

ERROR = "evorep: error: "
FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")


def run(*arguments: str, folder: str | Path | None = None, quiet: bool = False) -> pd.DataFrame:
    """Evolves a run or a sweep, and gives its `load_runs`. Calling it again with the same `folder` continues it.

    It takes a process of its own, so it uses every core and ends as the command would, whatever this one has done with
    JAX. A task or rule of your own must therefore be in a module that can be imported.

    >>> evorep.run("generations=20", "analysis=false").status.tolist()
    ['finished']

    Args:
        arguments: the command line's, one in each string. Several values for a key make a sweep, with no need for `-m`.
        folder: where the results go; by default a new one under `outputs`.
        quiet: whether to hold back the progress, which otherwise goes to standard error.

    Raises:
        InputError: for a mistake in a key or a file.
        RuntimeError: if a run fails. The others' results are in the folder.
    """
    if not all(isinstance(argument, str) for argument in arguments):
        raise InputError("give each override as a string of its own, as in evorep.run('task=maze', 'seed=1')")
    if any(argument.lstrip("+").startswith(FOLDER_KEYS) for argument in arguments):
        raise InputError(f"{' and '.join(FOLDER_KEYS)}: give folder= in their place")
    place = Path(folder or Path("outputs", fresh_name())).expanduser()
    command = [sys.executable, "-m", "evorep", "run", *["-m"] * any(map(is_sweep, arguments)), *arguments]
    command += [f"{key}={in_quotes(str(place))}" for key in FOLDER_KEYS]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
    said = []
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8", env=environment
    ) as process:
        try:
            for line in process.stderr or ():
                said.append(line)
                print(line * (not quiet and not line.startswith(ERROR)), end="", file=sys.stderr)
        except KeyboardInterrupt:  # a notebook may interrupt this process alone
            process.send_signal(signal.SIGINT)
            process.communicate()
            raise
    errors = "".join(line.removeprefix(ERROR) for line in said if line.startswith(ERROR)).strip()
    if process.returncode == 2:
        raise InputError(errors or "".join(said[-1:]).strip())
    if process.returncode:
        raise RuntimeError(f"evorep run ended with status {process.returncode}, in {place}:\n{''.join(said[-20:])}")
    return load_runs(place)
