"""The audit of a long table against a bare Polars group-by, and of a wide one against the fit of a random forest."""

import made
import polars as pl
from measure import Row, compare, cost_of, cpu_seconds, ratio_of_calls
from sklearn.ensemble import RandomForestClassifier

import suffice

BARE = "import sys, polars as pl; pl.scan_{}(sys.argv[1]).group_by(pl.all()).len().collect(engine='streaming')"


def both_formats(scratch):
    pl.scan_parquet(scratch / "table.parquet").sink_csv(scratch / "table.csv")
    return {"Parquet": scratch / "table.parquet", "CSV": scratch / "table.csv"}


def long(scratch):
    made.assays(scratch, 20_000_000)
    for (name, path), most, repeats in zip(both_formats(scratch).items(), (1.2, 2), (5, 3), strict=True):
        command, bare = (
            ["audit", str(path), "--evidence", "e*", "--action", "y"],
            ["-c", BARE.format(name.lower()), path],
        )
        ratio, megabytes = compare(["-m", "suffice", *command], bare, repeats)
        what, against = f"`audit`, 20M {name} rows, 7 discrete columns", "CPU of a bare Polars group-by"
        yield Row(what, against, ratio, f"at most {most}", ratio <= most, megabytes)
    yield after_start_up(scratch / "table.parquet")


def after_start_up(path):
    """For Parquet, starting takes as long as the work."""
    calls = (
        lambda: str(suffice.audit(path, evidence="e*", action="y")),
        pl.scan_parquet(path).group_by(pl.all()).len().collect,
    )
    what, ratio = "`audit`, 20M Parquet rows, in a running process", ratio_of_calls(*calls, 4)
    return Row(what, "CPU of a bare Polars group-by", ratio, "at most 1.2", ratio <= 1.2)


def wide(scratch):
    made.fingerprints(scratch, 2048)
    table = pl.read_parquet(scratch / "table.parquet")
    fit, _ = cpu_seconds(RandomForestClassifier(random_state=0).fit, table.drop("y").to_numpy(), table["y"].to_numpy())
    for name, path in both_formats(scratch).items():
        ours = cost_of("-m", "suffice", "audit", path, "--evidence", "x*", "--action", "y")
        what, ratio = f"`audit`, 5,000 {name} rows by 2,048 bits: {ours.cpu_seconds:.1f} s", ours.cpu_seconds / fit
        yield Row(what, "CPU of a default random forest's fit", ratio, "at most 1", ratio <= 1, ours.megabytes)


def rows(scratch):
    yield from long(scratch)
    yield from wide(scratch)
