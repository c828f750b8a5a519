"""Work on a single genome: on the CPU, where it is not bound by kernel launches, and several parts at a time."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

THREADS = 2  # each compilation takes some 300 MB, and uses several cores itself


def on_cpu() -> Any:
    """A context in which JAX computes on the first CPU device."""
    return jax.default_device(jax.local_devices(backend="cpu")[0])


def side_by_side() -> ThreadPoolExecutor:
    """Threads that keep the caller's default device. Analyses take longer to compile than to run, so this pays."""
    device = jax.default_device.value
    return ThreadPoolExecutor(THREADS, initializer=lambda: jax.default_device(device).__enter__())
