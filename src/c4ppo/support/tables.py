"""Results as text, for the commands and for notebooks alike."""

import html
from collections.abc import Sequence
from typing import Any


class Readable:
    """A result whose `str` is a table. A notebook shows that table too."""

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))


class Tabular:
    """Something that shows itself as tables: in HTML in a notebook, and else as text."""

    def tables(self) -> dict[str, list[list[Any]]]:
        """By their titles. The first row of each has its headings."""
        raise NotImplementedError

    def __repr__(self) -> str:
        texts = (f"{title}\n{table(_written(rows))}" for title, rows in self.tables().items())
        return "\n\n".join(texts)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return "".join(_as_html(title, _written(rows)) for title, rows in self.tables().items())


def _written(rows: list[list[Any]]) -> list[list[str]]:
    return [[f"{c:z.2f}" if isinstance(c, float) else str(c) for c in row] for row in rows]


def _as_html(title: str, rows: list[list[str]]) -> str:
    def line(row: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

    heading, body = line(rows[0], "th"), "".join(line(row, "td") for row in rows[1:])
    return (
        f"<p>{html.escape(title)}</p><table><thead>{heading}</thead><tbody>{body}</tbody></table>"
    )


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def span(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"


def table(rows: Sequence[Sequence[object]]) -> str:
    """Aligned text. The first column is set to the left, and the others to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)
