"""The best genome of each logged generation, as lines of JSON. Each is a Zstandard frame of its own."""

import io
import json
import os
import re
from collections.abc import Container, Iterator
from compression import zstd
from pathlib import Path

from evorep.core.files import LARGEST_INPUT_BYTES, Document, parse_json
from evorep.core.settings import InputError, explained

NAME = "champions.jsonl.zst"


def append(folder: Path, generation: int, genome: Document) -> int:
    """Returns the file's new length."""
    line = json.dumps({"generation": generation, "genome": genome}, separators=(",", ":")) + "\n"
    with (folder / NAME).open("ab") as file:
        file.write(zstd.compress(line.encode(), 9))
        return file.tell()


def rewind(folder: Path, length: int) -> None:
    """Drops what came after a checkpoint."""
    if (path := folder / NAME).exists() and path.stat().st_size > length:
        os.truncate(path, length)


def make_durable(folder: Path) -> None:
    if (path := folder / NAME).exists():
        with path.open("ab") as file:
            os.fsync(file.fileno())


def _lines(folder: str | Path) -> Iterator[tuple[int, str]]:
    if not (path := Path(folder) / NAME).exists():
        cause = "runs of version 0.2.0 kept none" if (path.parent / "config.yaml").exists() else "name a run's folder"
        raise InputError(f"{folder}: has no history ({NAME}); {cause}")
    with explained(path), io.TextIOWrapper(zstd.ZstdFile(path)) as file:
        try:
            while line := file.readline(LARGEST_INPUT_BYTES):
                if not (start := re.match(r'\{"generation": ?(\d{1,10}), ?"genome":', line)):
                    raise InputError("damaged (a line lacks its generation or genome)")
                yield int(start[1]), line
        except EOFError:  # a live run is amid its last line
            return
        except zstd.ZstdError as error:
            raise InputError(f"damaged ({error})") from error


def generations(folder: str | Path) -> list[int]:
    return [generation for generation, _ in _lines(folder)]


def champions(folder: str | Path, wanted: Container[int] | None = None) -> Iterator[tuple[int, Document]]:
    """Each logged generation of a run, with the content of a genome file for the best that the search then had.

    Args:
        wanted: the generations to read; None for all.
    """
    for generation, line in _lines(folder):
        if wanted is None or generation in wanted:
            with explained(Path(folder) / NAME):
                genome = parse_json(line)["genome"]
            yield generation, genome


def nearest(folder: str | Path, generation: int) -> tuple[int, Document]:
    """The kept champion that is nearest to this generation; of two, the earlier."""
    if not (kept := generations(folder)):
        raise InputError(f"{folder}: has logged no generation yet")
    return next(champions(folder, [min(kept, key=lambda other: abs(other - generation))]))
