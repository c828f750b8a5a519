"""What a task gives the commands, so that it gets runs, resuming, sweeps and reports."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jax import Array

from evorep.core.display import dispensable
from evorep.core.files import Document
from evorep.core.settings import Settings, flattened
from evorep.evolution.stage import Context, Recipe, Stage


def plain(tree: Any) -> Any:
    """Arrays as JSON data, with floats cut to six decimals."""

    def as_data(leaf: Any) -> Any:
        array = np.asarray(leaf)
        return (array.astype(float).round(6) if array.dtype.kind == "f" else array).tolist()

    return jax.tree.map(as_data, tree)


def cell(value: Any) -> str:
    """A value as a table shows it."""
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def columns_of(values: dict[str, Any]) -> dict[str, Any]:
    """Plain numbers and words, with dotted names. Short lists of numbers get a column each."""
    columns = {}
    for name, value in flattened(values).items():
        if not isinstance(value, list):
            columns[name] = value
        elif all(isinstance(item, int | float) for item in value) and len(value) <= 8:
            columns |= {f"{name}.{index}": item for index, item in enumerate(value)}
    return columns


def numbers_in(values: dict[str, Any]) -> list[str]:
    return [name for name, value in columns_of(values).items() if isinstance(value, int | float)]


class Table(NamedTuple):
    """For a terminal or a page. Floats are shown with three decimals."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""


class Picture(NamedTuple):
    """`content` is a matplotlib Figure, or the bytes of a GIF."""

    name: str
    caption: str
    content: Any


@dataclass(frozen=True)
class Findings:
    """What was learned about one genome.

    Attributes:
        values: plain JSON data, for `summary.json` and `--json`.
        references: levels to draw across the curves, as {metric: {label: level}}.
        lead: the finding, in a sentence or two. A page opens with it, and with the first of the `pictures`.
    """

    values: dict[str, Any]
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    references: dict[str, dict[str, float]] = field(default_factory=dict)
    lead: str = ""


def drawn(draw: Callable[..., list[Picture]], *arguments: Any) -> list[Picture]:
    """The pictures, or none if drawing them fails."""
    with dispensable("the figures"):
        return draw(*arguments)
    return []


class Model(Settings):
    """The `task` section of a configuration: its fields are the keys, and `_target_` names the subclass.

    Attributes:
        curves: the metrics to show in progress bars and plots.
        objective: the dotted path of the value that a job returns to a sweeper.
        headline: the columns of a sweep's table, as {label: dotted path into the findings' values, if they have it}.
        leading: the same for the two or three scores that a sweep's finding is about; by default the headline's first.
        meanings: what each measure means and what its control gives, as {name: text}.
        appears_at: the level from which one of the `traits` counts as present.
        evolution_only: the settings that cannot matter to `evaluate` and `analyze`, which refuse them.
        examination_only: those that say how to examine a genome, and so are not kept in its file.
    """

    curves: ClassVar[Sequence[str]] = ()
    objective: ClassVar[str | None] = None
    headline: ClassVar[dict[str, str]] = {}
    leading: ClassVar[dict[str, str]] = {}
    meanings: ClassVar[dict[str, str]] = {}
    appears_at: ClassVar[float] = 0.5
    evolution_only: ClassVar[Sequence[str]] = ()
    examination_only: ClassVar[Sequence[str]] = ()

    def idle(self, recipe: Recipe | None = None, has_init: bool = False) -> dict[str, str]:
        """The keys that have no effect beside the others, each with the reason. Without a recipe, none is evolving."""
        return {}

    def ranges(self) -> dict[str, tuple[float, float]]:
        """The bounds of the headline's numbers, by path, for their intervals. Shares need none."""
        return {}

    def score_names(self, recipe: Recipe) -> list[str]:
        """The dotted paths of the numbers that `analyze` always gives. If empty, a founder is analysed to find out."""
        return []

    def bytes_to_examine(self, in_full: bool) -> int:
        """A generous estimate of the memory for `analyze`, or else for `evaluate`."""
        return 0

    def described(self, target: str) -> dict[str, Any]:
        """The task that a genome's scores are for."""
        return {"_target_": target} | self.model_dump(mode="json", exclude={*self.evolution_only})

    def prepare(self, seed: int, init: Path | None) -> Context:
        """Reads and checks every file that a run needs, with NumPy alone. `init` is a genome file to start from."""
        return {}

    @abstractmethod
    def stages(self, recipe: Recipe, generations: int) -> list[Stage]:
        """The evolutions to run, in order. `generations` is for the last."""

    @abstractmethod
    def champion(self, key: Array, candidates: Any, context: Context) -> Document:
        """Chooses one of a batch of genomes on fresh episodes, and gives the content of its genome file."""

    @classmethod
    def settings_of(cls, document: Document) -> dict[str, Any]:
        """Checks a genome file, and gives the settings that it brings with it."""
        return {}

    @abstractmethod
    def evaluate(self, key: Array, document: Document) -> Findings:
        """Scores a genome on fresh episodes."""

    def analyze(self, key: Array, document: Document) -> Findings:
        """All of `evaluate`, and whatever else can be said of the genome."""
        return self.evaluate(key, document)

    def traits(self, key: Array, document: Document) -> dict[str, float]:
        """A few quick measures from 0 to 1, by name, for the picture of a run's champions over time."""
        return {}
