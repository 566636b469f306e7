"""Every analysis verb at a usual size and at ten times the rows or the columns, with start-up taken out.

`python bench_growth.py rank lint` runs some.
"""

import shlex
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import made
from measure import FULL, Row, cost_after_start_up

LINEAR, PAIRWISE = 15, 100
"""The most that ten times the size may cost. Linear work is allowed a sort and a colder cache."""
NOISE_MEGABYTES = 30
CERTIFY = "certify table.parquet --evidence x* --action y --risk 0.05"
AUDIT = "audit table.parquet --evidence x* --action y"
DECIDE = "decide certificate.json table.parquet -o out.parquet"
CERTIFICATE = "certify ../labelled/table.parquet --evidence x* --action y --risk 0.05 -o certificate.json"


@dataclass(frozen=True)
class Case:
    what: str
    larger: int
    make: Callable
    command: str
    most: int = LINEAR
    first: str | None = None
    """A command that prepares for this one, and is not measured."""


def models_of(items):
    return partial(made.item_scores, items=items)


def items_of(models):
    return lambda folder, items: made.item_scores(folder, models, items)


CASES = [
    Case(
        "distinct fibers",
        12_000_000 if FULL else 3_000_000,
        made.distinct,
        "audit table.parquet --evidence e* --discrete e* --action y",
    ),
    Case("rows, a window", 10**6, made.readings, "audit table.parquet --evidence x0 --action y --window 0.01"),
    Case(
        "rows, windows in 3 columns",
        10**6 if FULL else 100_000,
        made.readings,
        "audit table.parquet --evidence x* --action y --window 0.05",
    ),
    Case("rows, a sweep of bins", 10**6, made.readings, "audit table.parquet --evidence x* --action y"),
    Case("rows", 200_000, made.readings, CERTIFY),
    Case("rows", 10**6, made.readings, DECIDE, first=CERTIFICATE),
    Case("bits for 5,000 rows", 2048, made.fingerprints, AUDIT),
    Case("genes for 500 rows", 20_000 if FULL else 5000, made.genes, f"{AUDIT} --bins 2"),
    Case("bits for 5,000 rows", 2048, made.fingerprints, CERTIFY),
    Case("genes for 500 rows", 20_000, made.genes, CERTIFY),
    Case("genes for 500 rows", 20_000 if FULL else 5000, made.genes, DECIDE, first=f"{CERTIFY} -o certificate.json"),
    Case("outcomes", 200_000, made.readings, "monitor certificate.json table.parquet --sample all", first=CERTIFICATE),
    Case("probes", 200, made.probes, "complete table.parquet --evidence e --action y --probes p*"),
    Case("rows", 100_000, made.assays, "complete table.parquet --evidence e0 --action y --probes e[1-6]"),
    Case("rows", 100_000, made.assays, "replay table.parquet --evidence e* --action y --risk 0.05"),
    Case(
        "candidates",
        100_000,
        made.responses,
        "bound table.parquet --response fast+0.9*h --unknown h --constraint 'abs(h - 0.1*slow) <= reach' --threshold 1",
    ),
    Case("models on 1,000 items", 1556, models_of(1000), "rank table.parquet --models *", PAIRWISE),
    Case("items for 20 models", 140_000, items_of(20), "rank table.parquet --models *"),
    Case("models on 10 tasks", 1556, made.board, "lottery table.parquet --tasks t*", PAIRWISE),
    Case("models", 1556, made.board, "transfer table.parquet --benchmark t0 --deployment t1 --predict 0.8"),
    Case("items for 20 models", 140_000, items_of(20), "power table.parquet --models * --gap 0.01"),
    Case("rows", 100_000, made.classified, "stress model.joblib table.parquet --target y"),
    Case("rows", 200_000, made.readings, "lifecycle linear table.parquet --target y --time time"),
    Case("items for 20 models", 140_000, items_of(20), "lint table.parquet --models *"),
    Case(
        "items",
        100_000,
        made.votes,
        "holdout submit test.ledger table.parquet --prediction r0 --submission first",
        first="holdout init test.ledger table.parquet --id id --truth truth",
    ),
    Case("items, 5 raters", 100_000, made.votes, "labels table.parquet --raters r* --truth truth"),
    Case("items", 100_000, made.votes, "judge table.parquet --judge r0 --human human"),
    Case(
        "models",
        1556,
        made.board,
        "adjust table.parquet --before t0 --after t1 --compute compute --newer newer --chance 0",
    ),
    Case("documents", 20_000, made.corpus, "overlap table.parquet --content question --corpus corpus.jsonl"),
]


def suffice(folder, command):
    return cost_after_start_up(folder, shlex.split(command), statuses=(0, 3))  # `monitor` is inconclusive.


def cost_at(case, size, scratch):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    case.make(folder, size)
    if case.first:
        suffice(folder, case.first)
    return suffice(folder, case.command)


def rows(scratch, cases=CASES):
    (scratch / "labelled").mkdir(exist_ok=True)
    made.readings(scratch / "labelled", 5000)
    for case in cases:
        usual, larger = (cost_at(case, size, scratch) for size in (case.larger // 10, case.larger))
        ratio = larger.cpu_seconds / usual.cpu_seconds
        yield Row(
            f"`{case.command.split()[0]}`, {case.larger:,} {case.what}: {larger.cpu_seconds:.1f} s",
            f"a tenth: {usual.cpu_seconds:.2f} s, {usual.megabytes:.0f} MB",
            ratio,
            f"at most {case.most}",
            max(ratio, larger.megabytes / max(usual.megabytes, NOISE_MEGABYTES)) <= case.most,
            larger.megabytes,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder), [case for case in CASES if case.command.split()[0] in sys.argv[1:]]):
            print(row, flush=True)
