"""Sets a process up before JAX starts: CPU devices, its own GPU, the compilation cache and its peers."""

import functools
import logging
import os
import platform
import shutil
import subprocess
from pathlib import Path

import jax
import platformdirs
from filelock import BaseFileLock, FileLock, Timeout

from evorep.runs.config import Distributed

_claims: list[BaseFileLock] = []


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def gpus() -> list[str]:
    """The GPUs that this process may use, found without starting JAX, which would claim their memory."""
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listing.stdout.split() if listing.returncode == 0 else []


def claim_gpu(folder: Path) -> None:
    """Hides from this worker all GPUs but one that no other worker of the sweep holds, for as long as it lives."""
    for index, name in enumerate([] if _claims else gpus()):
        lock = FileLock(folder / f".gpu-{index}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            continue
        _claims.append(lock)
        os.environ["CUDA_VISIBLE_DEVICES"] = name
        return


@functools.cache
def configure_jax() -> None:
    """Leaves alone whatever the user has set through JAX's own environment variables."""
    for name in ("jax", "matplotlib", "fontTools"):
        logging.getLogger(name).setLevel(logging.WARNING)  # Hydra turns the root logger up to INFO
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if jax.config.values["jax_num_cpu_devices"] < 0 and "device_count" not in os.environ.get("XLA_FLAGS", ""):
        jax.config.update("jax_num_cpu_devices", cores())
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        # By host, since machines that share a home folder may differ in their instruction sets.
        jax.config.update("jax_compilation_cache_dir", str(platformdirs.user_cache_path("evorep") / platform.node()))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


def join(peers: Distributed | None) -> None:
    if peers is None or jax.distributed.is_initialized():
        return
    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM from the run
    jax.distributed.initialize(
        peers.coordinator,
        peers.processes,
        peers.process,
        coordinator_bind_address=peers.coordinator,  # by default it would listen on every address
        cluster_detection_method=None if None in dict(peers).values() else "deactivate",
    )
