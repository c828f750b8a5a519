"""What `evaluate` and `analyze` are pointed at: a genome, with the task that it was evolved on."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

import jax

from evorep.core import names
from evorep.core.files import Document, genome_path, is_checkpoint, read_json, read_yaml
from evorep.core.settings import InputError, explained
from evorep.evolution.loop import CHAMPION
from evorep.model import Model
from evorep.runs import checkpoint, history, relevance
from evorep.runs.config import Job, model_class, parse_stored
lazy from evorep.runs import folder as folders


class Target(NamedTuple):
    """`task` is what output says of the model, and `origin` where that came from.

    `generation` is that of a champion from a run's history.
    """

    model: Model
    document: Document
    task: dict[str, Any]
    origin: str
    generation: int | None


def _task_of_run(folder: Path) -> dict[str, Any]:
    """Empty if the folder's files do not tell."""
    with contextlib.suppress(InputError, KeyError):
        if stored := checkpoint.load(folder):
            return stored.header.config["task"]
    with contextlib.suppress(InputError):
        if isinstance(task := read_yaml(folder / "config.yaml").get("task"), dict) and "_target_" in task:
            return task
    return {}


def _from_checkpoint(path: Path) -> tuple[Document, dict[str, Any]]:
    """The champion that the run would write now."""
    stored = checkpoint.read(path)
    job = Job(parse_stored(path, stored.header.config))
    if not stored.leaves or stored.header.stage != len(job.loops) - 1:
        raise InputError(f"{path}: this run has no champion yet; resume it first")
    loop = job.loops[-1]
    state = folders.restored(path, loop, stored)
    key = loop.keys(state.seed, state.generation)[CHAMPION]
    return job.model.champion(key, jax.jit(loop.candidates)(state), state.context), stored.header.config["task"]


def open_target(target: str, overrides: dict[str, Any], generation: int | None = None) -> Target:
    kept = None
    if generation is not None:
        kept, document = history.nearest(path := Path(target).expanduser(), generation)
        of_run = _task_of_run(path)
    elif is_checkpoint(path := Path(target)):
        document, of_run = _from_checkpoint(path)
    else:
        document = read_json(path := genome_path(target))
        of_run = _task_of_run(path.parent) if path.name == "champion.json" else {}
    name, own = str(document.get("model")), document.get("task")
    has_task = isinstance(own, dict) and (name in names.MODELS or "_target_" in own)
    if not has_task and not of_run and Path(target).is_dir():
        raise InputError(f"{target}: no checkpoint or config.yaml tells its task; name {path} and give task.* keys")
    settings = document["task"] if has_task else {}
    if Path(target).is_dir() or not has_task:
        settings = of_run | settings
    stored_name = str(settings.get("_target_", names.MODELS.get(name, name)))
    if "." not in (name := str(overrides.get("_target_", stored_name))):
        raise InputError(f"{path}: model should be {', '.join(names.MODELS)} or a task's import path, not {name!r:.60}")
    with explained(path):
        names.vet([("task._target_", name)])
        kind = model_class(name)
        document = {key: value for key, value in document.items() if key != "task" or not has_task}
        settings = {key: value for key, value in settings.items() if key != "_target_"} | kind.settings_of(document)
        with explained(key="task"):
            before = kind.model_validate(settings)
    with explained(key="task"):
        model = kind.model_validate(settings | {key: value for key, value in overrides.items() if key != "_target_"})
    chosen = {f"task.{key}" for key, value in model if value != getattr(before, key)}
    relevance.refuse({f"task.{key}": "only evolution uses it" for key in kind.evolution_only} | model.idle(), chosen)
    origin = "the genome file" if has_task else "the run" if of_run else "defaults, since the genome file names none"
    return Target(model, document, model.described(name), origin + (", and your overrides" if chosen else ""), kept)
