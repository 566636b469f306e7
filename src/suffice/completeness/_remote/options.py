"""The options that choose an engine."""

from dataclasses import replace
from typing import Annotated, Literal

from suffice._core import _option_types as option_types

Engine = Annotated[
    Literal["polars", "duckdb", "spark"] | None,
    option_types.choice(
        "What reads the table. By default a frame's own engine, and else Polars.", "polars", "duckdb", "spark"
    ),
]
Master = Annotated[
    str | None,
    # Spark sends code to its master, so a study file may name one only where it may run code.
    replace(
        option_types.text(
            "The Spark master for --engine spark. By default the active session, or this machine.", "URL"
        ),
        runs_code=True,
    ),
]
SampleRows = Annotated[
    int | None,
    option_types.whole("Of a larger table, use this many random rows. Default: 1,000,000.", 1, 10_000_000),
]
