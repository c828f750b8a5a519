"""Times the commands as a user runs them, with an empty compilation cache and then with a full one.

    python experiments/commands.py

Linux only, since it reads each command's peak memory from wait4.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIRST_GENERATION, EVOLVED = ": generation 1/", ": generation 3000/"


def run(label, arguments, cache, until=None):
    """Prints the time and memory that a command takes, and returns when it wrote each line of its progress."""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / cache)}
    command, started, lines = [sys.executable, "-m", "evorep", *arguments.split()], time.perf_counter(), []
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, cwd=folder, env=environment, **pipes)
    for line in process.stderr:
        lines.append((time.perf_counter() - started, line))
        if until and until in line:
            process.kill()
    _, status, usage = os.wait4(process.pid, 0)
    if status and not (until and until in lines[-1][1]):
        sys.exit("".join(line for _, line in lines))
    print(f"{label:<52}{time.perf_counter() - started:7.1f} s {usage.ru_maxrss / 2**20:5.2f} GB", flush=True)
    return lines


def when(lines, text):
    return next(seconds for seconds, line in lines if text in line)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    lines = run("run -m task.order=1,2, cold", "run -m task.order=1,2 hydra.sweep.dir=main", "social")
    print(f"  its first generation came after {when(lines, FIRST_GENERATION):.1f} s")
    lines = run("run, warm", "run hydra.run.dir=one", "social")
    print(f"  its first generation came after {when(lines, FIRST_GENERATION):.1f} s")
    summary = json.loads((folder / "one" / "summary.json").read_text())
    evolving = summary["generations"] * summary["seconds_per_generation"]
    whole = when(lines, EVOLVED) - when(lines, FIRST_GENERATION)
    print(f"  logging and saving took {1 - evolving / whole:.1%} of the next {whole:.1f} s")
    run("resume, warm, to the next generation", "resume one generations=4000", "social", ": generation 3001/")
    run("report on two runs", "report main", "social")
    for cache in ("cold", "warm"):
        run(f"run task=maze, {cache}, to the first generation", "run task=maze", "maze", FIRST_GENERATION)
    for target in ("best-second-order", "best-maze"):
        run(f"analyze {target}, cold", f"analyze {target}", f"cache-{target}")
        run(f"analyze {target}, warm", f"analyze {target}", f"cache-{target}")
        run(f"evaluate {target}, warm", f"evaluate {target}", f"cache-{target}")
