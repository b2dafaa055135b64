"""A summary as text."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from meanwidth.report.summaries import Section, Summary

# Further rows are in the report and the JSON.
_ROWS_SHOWN = 20
# Off a terminal no width is imposed, and lines are easier to search when they are whole.
_UNWRAPPED = 160


def show(summary: Summary, inputs: Mapping[str, str] | None = None) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    console.print(_text(summary.title, "bold"))
    if inputs:
        console.print(_text("; ".join(f"{role}: {name}" for role, name in inputs.items()), "dim"))
    console.print(_text(summary.verdict, "bold cyan" if summary.ok else "bold yellow"))
    for note in summary.notes:
        console.print(_text(" ".join(note.split())))
    for section in summary.sections:
        console.print()
        console.print(_text(section.title, "bold"))
        console.print(Padding(_table(section), (0, 0, 0, 2), expand=False))
        if (hidden := section.total - min(len(section.rows), _ROWS_SHOWN)) > 0:
            console.print(_text(f"  and {hidden:,} more", "dim"))
        if section.note:
            console.print(Padding(_text(section.note, "dim"), (0, 0, 0, 2), expand=False))


def _table(section: Section) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD if section.header else None,
        show_header=bool(section.header),
        show_edge=False,
        pad_edge=False,
        header_style="none",
    )
    for j, name in enumerate(section.header or [""] * len(section.rows[0])):
        table.add_column(
            _text(name), justify="right" if section.is_numeric(j) else "left", overflow="fold"
        )
    for row in section.rows[:_ROWS_SHOWN]:
        table.add_row(*map(_text, row))
    return table


def _text(text: str, style: str = "") -> Text:
    """Text from a user's file is neither markup nor a command to the terminal."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in text), style)
