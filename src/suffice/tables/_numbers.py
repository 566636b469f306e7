"""Numbers as people write them: 1,014.45, 1.014,45, 85%, (3), $12."""

import polars as pl

MARKS = (".", ",")
TRUTH_WORDS = {"true": 1, "yes": 1, "wahr": 1, "vrai": 1, "false": 0, "no": 0, "falsch": 0, "faux": 0}


def tidied(cells: pl.Expr) -> pl.Expr:
    """Cells with plain digits, spaces and minus signs, and no currency sign."""
    return (
        cells.str.normalize("NFKC")
        .str.replace_all("[\u2212\u2013]", "-")
        .str.replace(r"^\((.*\d.*)\)$", "-${1}")
        .str.replace(r"^([\d.,]+)-$", "-${1}")
        .str.replace(r"^([+-]?)\p{Sc} ?| ?\p{Sc}$", "${1}")
    )


def fits(cells: pl.Expr, decimal: str) -> pl.Expr:
    """Whether each tidied cell is a number with this decimal mark."""
    group = "[" + ("," if decimal == "." else ".") + " '\u2019]"
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+|[1-9][0-9]?({group}[0-9]{{2}}){{2,}}{group}[0-9]{{3}}"
    body = f"({whole})([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return cells.str.contains(f"^[+-]?(({body})([eE][+-]?[0-9]+| ?%)?|(?i:inf|infinity|\u221e))$")


def parsed(cells: pl.Expr, decimal: str) -> pl.Expr:
    """The value of each tidied cell that fits. A percentage becomes a fraction."""
    digits = cells.str.replace_all("[" + ("," if decimal == "." else ".") + " '\u2019]", "")
    spelled = digits.str.replace_many([",", "%", "\u221e"], [".", "e-2", "inf"])
    return spelled.cast(pl.Float64, strict=False)


def decimal_shown_by(sample: pl.DataFrame) -> str | None:
    """The decimal mark that a file's columns show, if they show just one."""
    texts = sample.select(pl.col(pl.String))
    if not texts.width:
        return None
    marked = texts.unpivot().filter(pl.col("value").str.contains("[.,]"))
    cells = marked.with_columns(tidied(pl.col("value").str.strip_chars()))
    point, comma = (fits(pl.col("value"), mark) for mark in MARKS)
    only = cells.group_by("variable").agg(point=(point & ~comma).any(), comma=(comma & ~point).any())
    shown = only.filter(pl.col("point") != pl.col("comma"))["point"].unique()
    return ("." if shown.item() else ",") if shown.len() == 1 else None
