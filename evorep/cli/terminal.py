"""Tables on standard output."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from evorep.model import Table, cell


def _narrowed(table: Table) -> Table:
    """A table of a few long rows fits a terminal better on its side."""
    if not 0 < len(table.rows) <= 3 or len(table.header) <= 5:
        return table
    header, *rows = zip(table.header, *table.rows, strict=True)
    return table._replace(header=["", *header[1:]], rows=rows)


def show(tables: Iterable[Table], lead: str = "") -> None:
    """The finding comes last, where a terminal leaves it in view."""
    console = Console()
    if not console.is_terminal:
        console.width = 160
    for table in map(_narrowed, tables):
        grid = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for index, name in enumerate(table.header):
            grid.add_column(Text(name), justify="right" if index else "left", overflow="fold")
        for row in table.rows:
            grid.add_row(*(Text(cell(value)) for value in row))
        console.print(Text(f"\n{table.title}", "bold"))
        for part in [grid] * bool(table.header) + [Text(table.note, "dim")] * bool(table.note):
            console.print(part)
    if lead:
        console.print(Text(f"\n{lead}"), soft_wrap=True)
