"""A report as a list of blocks, written as Markdown or as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

import polars as pl


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Picture:
    file: str
    caption: str
    png: bytes


Block = Heading | str | pl.DataFrame | Picture
"""A string is a paragraph. A table's cells are text."""

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: .3rem .9rem; text-align: left; border-bottom: 1px solid #dde2ea; white-space: nowrap }
th { border-bottom-color: #1c2330 }
figure { margin: 1rem 0 }
figcaption { color: #566173 }
img { max-width: 100% }
"""


def markdown_table(table: pl.DataFrame) -> str:
    """Padded, so that it also reads well as plain text."""
    rows = [[cell.replace("|", "\\|") for cell in row] for row in (table.columns, *table.iter_rows())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths, strict=False)) + " |" for row in rows)


def markdown(title: str, blocks: Iterable[Block]) -> str:
    """Pictures are linked by their file names."""
    return "\n\n".join([f"# {title}", *map(_as_markdown, blocks)]) + "\n"


def html(title: str, blocks: Iterable[Block]) -> str:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>"
    )
    return "\n".join([head, *map(_as_html, blocks), "</html>\n"])


def _as_markdown(block: Block) -> str:
    if isinstance(block, Heading):
        return f"## {block.text}"
    if isinstance(block, Picture):
        return f"![{block.caption}]({block.file})"
    return block if isinstance(block, str) else markdown_table(block)


def _as_html(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h2>{escape(block.text)}</h2>"
    if isinstance(block, Picture):
        source, caption = f"data:image/png;base64,{b64encode(block.png).decode()}", escape(block.caption)
        return f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    body = "".join(_row("td", row) for row in block.iter_rows())
    return f"<div><table>{_row('th', block.columns)}{body}</table></div>"


def _row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"
