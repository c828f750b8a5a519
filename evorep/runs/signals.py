"""Ctrl-C, SIGTERM and Slurm's warning: noted when they arrive, acted on once the run is saved."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

REQUEUE = getattr(signal, "SIGUSR2", None)  # submitit's notice of a time-out; Windows has no such signal
SECONDS_OF_ECHO = 0.5  # a worker gets one Ctrl-C twice: from the terminal, and from its launcher


class Stopped(BaseException):
    """Raised in a run that has saved itself because it was asked to stop."""


class Requests:
    """What the process has been asked to do. Any thread may read it."""

    def __init__(self) -> None:
        self.saves = 0
        self.stop: int | None = None
        self.since = 0.0


@contextmanager
def deferred() -> Iterator[Requests]:
    """Collects signals while the body runs. Afterwards, does what they asked for."""
    requests = Requests()
    in_main_thread = threading.current_thread() is threading.main_thread()
    requeue = signal.getsignal(REQUEUE) if REQUEUE else None

    def note(number: int, _: Any) -> None:
        # Under submitit, a pre-empted job that exits on SIGTERM counts as failed. Slurm requeues one that it kills.
        if number == signal.SIGTERM and callable(requeue):
            requests.saves += 1
        elif requests.stop is None:
            requests.stop, requests.since = number, time.monotonic()
            if number == signal.SIGINT:
                os.write(2, b"\nStopping once saved. Press Ctrl-C again to leave at once.\n")
        elif number == signal.SIGINT and time.monotonic() > requests.since + SECONDS_OF_ECHO:
            os._exit(128 + number)  # safe at any moment, as a SIGKILL is

    numbers = [signal.SIGINT, signal.SIGTERM, *([REQUEUE] if REQUEUE and callable(requeue) else [])]
    previous = {number: signal.signal(number, note) for number in numbers if in_main_thread}
    try:
        yield requests
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if requests.stop == signal.SIGINT:
        raise KeyboardInterrupt
    if requests.stop == REQUEUE and callable(requeue):
        try:
            requeue(signal.SIGUSR2, None)
        except subprocess.CalledProcessError:  # Slurm had requeued the job already
            raise SystemExit(1) from None
    if requests.stop:
        raise SystemExit(128 + requests.stop)
