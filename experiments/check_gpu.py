"""Holds each part of a generation on a GPU against the CPU, repeats a run, and times ever more replicates.

    python experiments/check_gpu.py                  both steps, on a host that has evorep and a GPU
    python experiments/check_gpu.py export FOLDER    on any host that has evorep
    python experiments/check_gpu.py run FOLDER       needs only this file, the folder, JAX 0.11.2 and Python 3.12

With no GPU the first form runs on the CPU, which shows only that the script works.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

if os.environ.get("JAX_PLATFORMS") == "cuda":
    os.environ["JAX_PLATFORMS"] = "cuda,cpu"

import jax
import numpy as np

GENERATIONS = {"social": 50, "maze": 5, "belief": 10}


def seconds_for(function, *arguments):
    """Those of a second call, and whether it gave what the first did."""
    first, start = jax.device_get(function(*arguments)), time.perf_counter()
    again = jax.device_get(function(*arguments))
    return time.perf_counter() - start, jax.tree.all(jax.tree.map(np.array_equal, first, again))


def export(folder, platform="cuda"):
    import flatbuffers
    from defaults import started

    from evorep import kernels, repeat
    from evorep.core.contract import is_key
    from evorep.evolution import agreement

    def numbers(tree):
        return [jax.random.key_data(x) if is_key(x) else x for x in jax.tree.leaves(tree)]

    def save(name, function, arguments, expected=()):
        given, tree = jax.tree.flatten(arguments)
        leaves = numbers(given)

        @jax.jit
        def flat(*leaves):
            keyed = [jax.random.wrap_key_data(x) if is_key(old) else x for x, old in zip(leaves, given, strict=True)]
            return numbers(function(*tree.unflatten(keyed)))

        allowed = [jax.export.DisabledSafetyCheck.custom_call("ALL")]
        program = jax.export.export(flat, platforms=[platform], disabled_checks=allowed)(*leaves)
        (folder / f"{name}.program").write_bytes(program.serialize())
        np.savez_compressed(folder / f"{name}.arguments.npz", *leaves)
        np.savez_compressed(folder / f"{name}.expected.npz", *numbers(expected))

    def evolve(loop, count, state, until):
        states = repeat(state, count)._replace(seed=np.arange(count, dtype=np.uint32))
        return jax.vmap(loop.advance)(states, repeat(until, count)).search.fitness

    shutil.copytree(Path(flatbuffers.__file__).parent, folder / "flatbuffers", dirs_exist_ok=True)  # to read programs
    cpu, contents = jax.devices("cpu")[0], {}
    for model, generations in GENERATIONS.items():
        loop, state = started(model)
        with jax.default_device(cpu):
            trials, until = agreement.trials(loop, state), state.generation + generations
            for name, trial in trials.items():
                save(f"{model}-{name}", *trial, agreement.run_on(cpu, *trial))
            kernels.limit_threads(1)
            one_core = generations / seconds_for(loop.advance, state, until)[0]
            kernels.limit_threads(None)
            sizes = (1, 16, 64, 256) if platform == "cuda" else (2,)
            for size in sizes:
                save(f"{model}-{size}", partial(evolve, loop, size), (state, until))
        contents[model] = {
            "parts": list(trials),
            "sizes": sizes,
            "one_core": one_core,
            "cpu": kernels.cpu.processor()[1],
        }
    (folder / "contents.json").write_text(json.dumps(contents))


def run(folder):
    sys.path.append(str(folder))
    device, passed = jax.devices()[0], True

    def load(name):
        program = jax.export.deserialize(bytearray((folder / f"{name}.program").read_bytes()))
        arguments, expected = (list(np.load(folder / f"{name}.{x}.npz").values()) for x in ("arguments", "expected"))
        return partial(jax.jit(program.call), *jax.device_put(arguments)), expected

    print(f"JAX {jax.__version__} on {device.device_kind}")
    for model, held in json.loads((folder / "contents.json").read_text()).items():
        for part in held["parts"]:
            call, expected = load(f"{model}-{part}")
            pairs = zip(jax.device_get(call()), expected, strict=True)
            share = min(np.isclose(*pair, 1e-4 * (pair[1].dtype.kind == "f"), 1e-6, True).mean() for pair in pairs)
            print(f"{model}, {part}: {share:.2%} of the worst array is as on the CPU", flush=True)
            passed &= share >= (0.95 if part in ("scoring", "measuring") else 1)
        for size in held["sizes"]:
            seconds, repeats = seconds_for(load(f"{model}-{size}")[0])
            rate, peak = size * GENERATIONS[model] / seconds, (device.memory_stats() or {}).get("peak_bytes_in_use", 0)
            against = f"{rate / held['one_core']:.1f} times one {held['cpu']} core"
            print(f"{model}, {size} replicates: {rate:.0f} generations a second, {against}, peak {peak / 1e9:.2f} GB")
            if not repeats:
                print("  a second run gave other results")
            passed &= repeats
    return passed


if sys.argv[1:2] == ["export"]:
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    export(Path(sys.argv[2]))
elif sys.argv[1:2] == ["run"]:
    sys.exit(not run(Path(sys.argv[2])))
else:
    with tempfile.TemporaryDirectory() as name:
        export(Path(name), "cpu" if jax.default_backend() == "cpu" else "cuda")
        sys.exit(not run(Path(name)))
