"""Mazes drawn as text: `#` is wall, `.` is open, `S` and `G` are start and goal, and `A` and `B` blockage sites."""

from pathlib import Path

import numpy as np

from evorep.core.files import LARGEST_TABLE_BYTES, read_text
from evorep.core.settings import InputError, explained
from evorep.maze.task.world import DIRECTIONS, NOWHERE, Floorplan

WIDEST = 31
MARKS = {"S": "start", "G": "goal", "A": "site A", "B": "site B"}
Cell = tuple[int, int]


def _search(is_open: set[Cell], source: Cell) -> dict[Cell, list[Cell]]:
    """A shortest route from the source to each cell that has one."""
    routes, frontier = {source: [source]}, [source]
    for row, column in frontier:
        for cell in ((row + dy, column + dx) for dy, dx in DIRECTIONS):
            if cell in is_open and cell not in routes:
                routes[cell] = [*routes[row, column], cell]
                frontier.append(cell)
    return routes


def from_text(text: str, world: int | None = None) -> Floorplan:
    """The drawing, walled in on the right and below up to `world`: by default the least odd width from 7 that fits."""
    lines = [(number, line.rstrip().upper()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    indent = min((len(line) - len(line.lstrip()) for _, line in lines), default=0)
    rows = [line[indent:] for _, line in lines]
    extent = max(len(rows), *map(len, rows), 1)
    if extent > (world or WIDEST):
        raise InputError(
            f"the drawing is {extent} cells across, but "
            + (f"task.world is {world}" if world else f"the limit is {WIDEST}")
        )

    def place(cell: Cell) -> str:
        return f"line {lines[cell[0]][0]}, column {indent + cell[1] + 1}"

    marks: dict[str, Cell] = {}
    for row, symbols in enumerate(rows):
        for column, symbol in enumerate(symbols):
            if symbol not in "#.SGAB":
                raise InputError(f"{place((row, column))}: {symbol!r} means nothing; draw with # . S G A B")
            if symbol in marks:
                raise InputError(f"{place((row, column))}: a second {MARKS[symbol]}")
            if symbol in MARKS:
                marks[symbol] = (row, column)
        if len(symbols) != len(rows[0]):
            raise InputError(
                f"line {lines[row][0]} has {len(symbols)} cells, but line {lines[0][0]} has {len(rows[0])}"
            )
    for symbol in "SG":
        if symbol not in marks:
            raise InputError(f"there is no {MARKS[symbol]}; mark one cell with {symbol}")

    is_open = {
        (row, column) for row, symbols in enumerate(rows) for column, symbol in enumerate(symbols) if symbol != "#"
    }
    from_start, goal = _search(is_open, marks["S"]), marks["G"]
    if goal not in from_start:
        raise InputError(f"no route leads from the start ({place(marks['S'])}) to the goal ({place(goal)})")
    sites = [marks.get(symbol) for symbol in "AB"]
    for site in filter(None, sites):
        around = _search(is_open - {site}, marks["S"]).get(goal)
        if around is None:
            raise InputError(f"{place(site)}: blocking this site leaves no route to the goal")
        if len(around) == len(from_start[goal]):
            raise InputError(f"{place(site)}: blocking this site forces no detour; put it on the one shortest route")

    width = world or max(7, extent | 1)
    grid = np.zeros((width, width), bool)
    grid[tuple(np.transpose(list(is_open)))] = True

    def flat(*cells: Cell | None) -> np.ndarray:
        return np.array([NOWHERE if cell is None else cell[0] * width + cell[1] for cell in cells], np.int32)

    approaches = flat(*(site and from_start[site][-2] for site in sites))
    return Floorplan(grid, *flat(marks["S"], goal), flat(*sites), approaches)  # type: ignore[call-arg,arg-type]


def to_text(maze: Floorplan) -> str:
    """A maze as a drawing, which `from_text` reads back."""
    symbols = np.where(maze.open, ".", "#")
    for symbol, cell in zip(MARKS, (maze.start, maze.goal, *maze.sites), strict=True):
        if cell != NOWHERE:
            symbols.flat[int(cell)] = symbol
    return "".join("".join(row) + "\n" for row in symbols)


def read_maze(path: str | Path, world: int | None = None) -> Floorplan:
    """The maze that a text file draws, as `from_text` reads it."""
    text = read_text(path, LARGEST_TABLE_BYTES)
    with explained(path):
        return from_text(text, world)


def routes(maze: Floorplan) -> list[list[Cell]]:
    """The shortest route when the maze is open, and with each site that it has blocked."""
    is_open = {(int(row), int(column)) for row, column in np.argwhere(np.asarray(maze.open))}
    start, goal, *sites = (divmod(int(cell), len(maze.open)) for cell in (maze.start, maze.goal, *maze.sites))
    return [_search(is_open - {site}, start)[goal] for site in (None, *sites) if site is None or site in is_open]
