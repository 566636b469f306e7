"""Tables far larger than memory: one file, repeated through links. `python bench_scale.py csv` runs one part.

Only the first of the parts runs by default; `--full` adds the others.
"""

import json
import sys
import tempfile
from pathlib import Path

import made
import polars as pl
from measure import FULL, Row, cost_of

ROWS, GIGABYTE = 20_000_000, 1000
ROLES = ["--evidence", "e*", "--action", "y"]
GROUP = "import sys, polars as pl; pl.scan_{}(sys.argv[1]).group_by(pl.all()).len().collect(engine='streaming')"
COPY = "import sys, polars as pl; pl.scan_{0}(sys.argv[1]).sink_{0}(sys.argv[2])"
# Polars refuses a single scan of more than 2^32 rows.
BY_FILE = """
import pathlib, sys, polars as pl
for file in pathlib.Path(sys.argv[1]).iterdir():
    pl.scan_parquet(file).group_by(pl.all()).len().collect(engine="streaming")
"""
QUANTILES = """
import sys, polars as pl
rows = pl.scan_parquet(sys.argv[1])
edges = pl.Series(rows.select(pl.col("x0").quantile([step / 20 for step in range(1, 20)])).collect().item())
bins = pl.col("x0").map_batches(edges.search_sorted, pl.UInt32, is_elementwise=True)
rows.group_by(bins, "y").len().collect(engine="streaming")
"""


def suffice(*arguments):
    cost = cost_of("-m", "suffice", *arguments, "--json")
    return cost, json.loads(cost.printed)


def repeated(file, times):
    folder = Path(tempfile.mkdtemp(dir=file.parent))
    for number in range(times):
        (folder / f"{number}.parquet").symlink_to(file)
    return folder


def bounded(what, ours, against, theirs):
    what, ratio = f"{what}: {ours.cpu_seconds:.0f} s", ours.cpu_seconds / theirs.cpu_seconds
    return Row(what, against, ratio, "under 1 GB", ours.megabytes < GIGABYTE, ours.megabytes)


def near_bare(what, folder, bare):
    ours, result = suffice("audit", folder, *ROLES)
    ratio = ours.cpu_seconds / cost_of("-c", bare, folder).cpu_seconds
    target, met = "at most 1.5, under 1 GB", ratio <= 1.5 and ours.megabytes < GIGABYTE
    what = f"{what}: {ours.cpu_seconds:.0f} s"
    return Row(what, "CPU of a bare Polars group-by", ratio, target, met, ours.megabytes), result


def certificate_for(table):
    labelled, path = table.with_name("labelled.parquet"), table.with_name("certificate.json")
    pl.read_parquet(table, n_rows=20_000).write_parquet(labelled)
    suffice("certify", labelled, *ROLES, "--risk", 0.05, "-o", path)
    return path


def billion(table):
    row, result = near_bare(
        "`audit`, 1e9 Parquet rows, 7 discrete columns", repeated(table, 50), GROUP.format("parquet")
    )
    assert result["candidates"] == 50 * ROWS
    yield row


def overflow(table):
    path, rare = table.with_name("narrow.parquet"), pl.int_range(ROWS) < 1000
    pl.select(e0=pl.lit(0, pl.Int8), y=rare.cast(pl.Int8)).write_parquet(path)
    row, result = near_bare("`audit`, 4.4e9 rows in one fiber, counted exactly", repeated(path, 220), BY_FILE)
    assert result["action_counts"] == {"0": 220 * (ROWS - 1000), "1": 220 * 1000}
    yield row


def binned(table):
    folder = table.with_name("continuous")
    folder.mkdir()
    made.readings(folder, 5_000_000)
    folder = repeated(folder / "table.parquet", 20)
    ours, _ = suffice("audit", folder, "--evidence", "x0", "--action", "y", "--bins", 20)
    theirs = cost_of("-c", QUANTILES, folder)
    against = f"CPU of Polars' quantiles and group-by ({theirs.megabytes:,.0f} MB)"
    yield bounded("`audit --bins 20`, 100M continuous values", ours, against, theirs)


def decide(table):
    folder, output = repeated(table, 5), table.with_name("decided.parquet")
    ours, result = suffice("decide", certificate_for(table), folder, "-o", output)
    assert (
        result["decided"] + result["acquire"] == pl.scan_parquet(output).select(pl.len()).collect().item() == 5 * ROWS
    )
    theirs = cost_of("-c", COPY.format("parquet"), folder, output)
    yield bounded("`decide -o`, 100M Parquet rows", ours, "CPU of a Polars copy", theirs)


def csv(table):
    path, output, certificate = table.with_suffix(".csv"), table.with_name("decided.csv"), certificate_for(table)
    pl.scan_parquet(table).sink_csv(path)
    ours = suffice("decide", certificate, path, "-o", output)[0]
    ratio = ours.cpu_seconds / cost_of("-c", COPY.format("csv"), path, output).cpu_seconds
    what, usual = f"`decide -o`, 20M CSV rows: {ours.cpu_seconds:.0f} s", ours.allocated_megabytes
    yield Row(what, "CPU of a Polars copy", ratio, "at most 5, under 1 GB", ratio <= 5 and usual < GIGABYTE, usual)
    body = path.read_bytes().partition(b"\n")[2]
    with path.open("ab") as stream:
        stream.writelines([body] * 4)
    del body
    ours, result = suffice("decide", certificate, path, "-o", output)
    assert result["rows"] == 5 * ROWS
    what, ratio = f"`decide -o`, 100M CSV rows: {ours.cpu_seconds:.0f} s", ours.allocated_megabytes / usual
    yield Row(what, "peak memory at 20M rows", ratio, "at most 1.25", ratio <= 1.25, ours.allocated_megabytes)


def sampled(table):
    theirs = cost_of("-c", GROUP.format("parquet"), table)
    for verb, *options in (
        ["certify", *ROLES, "--risk", 0.05],
        ["complete", "--evidence", "e0", "--action", "y", "--probes", "e*"],
    ):
        ours, _ = suffice(verb, table, *options, "--engine", "duckdb", "--sample-rows", 100_000)
        yield bounded(
            f"`{verb} --engine duckdb`, a sample of 100,000 from 20M rows",
            ours,
            "CPU of a bare Polars group-by",
            theirs,
        )


PARTS = [csv, billion, overflow, binned, decide, sampled]


def rows(scratch, parts=PARTS if FULL else PARTS[:1]):
    made.assays(scratch, ROWS)
    for part in parts:
        yield from part(scratch / "table.parquet")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Path(scratch), [part for part in PARTS if part.__name__ in sys.argv[1:]]):
            print(row, flush=True)
