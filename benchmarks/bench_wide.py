"""`certify`, `decide`, `shortlist` and `campaign` on wide tables, against the fit of a default random forest."""

from pathlib import Path

import made
import polars as pl
from measure import Row, cost_of, cpu_seconds
from sklearn.ensemble import RandomForestClassifier

TIMED = """
import contextlib, importlib, os, pkgutil, sys, time, suffice.completeness
from suffice.cli._main import run
for module in pkgutil.walk_packages(suffice.completeness.__path__, "suffice.completeness."):
    importlib.import_module(module.name)
os.chdir(sys.argv[1])
start = time.process_time()
with contextlib.redirect_stdout(sys.stderr):
    status = run(sys.argv[2:])
print(time.process_time() - start)
sys.exit(status)
"""
ROLES = "--evidence x* --action y"
COMMANDS = {
    "certify -o": f"certify table.parquet {ROLES} --risk 0.1 -o certificate.json",
    "decide -o": "decide certificate.json library.parquet -o decided.parquet",
    "shortlist": f"shortlist table.parquet library.parquet {ROLES} --fdr 0.2",
    "campaign init": f"campaign init wide.campaign library.parquet --id id {ROLES} --risk 0.1 -o next.parquet",
    "campaign submit": "campaign submit wide.campaign results.parquet",
}


def on_table(folder, shape):
    table = pl.read_parquet(folder / "table.parquet").with_row_index("id")
    table.drop("y").write_parquet(folder / "library.parquet")
    fit, _ = cpu_seconds(RandomForestClassifier().fit, table.drop("id", "y").to_numpy(), table["y"].to_numpy())
    for name, command in COMMANDS.items():
        if name == "campaign submit":
            asked = pl.read_parquet(folder / "next.parquet", columns=["id"])["id"].cast(pl.Int64)
            table.select("id", "y")[asked].write_parquet(folder / "results.parquet")
        cost = cost_of("-c", TIMED, folder, *command.split())
        seconds = float(cost.printed)
        what, against = f"`{name}`, {shape}: {seconds:.1f} s", "CPU of a default random forest's fit"
        met = seconds <= 3 * fit and cost.megabytes < 1500
        yield Row(what, against, seconds / fit, "at most 3, under 1.5 GB", met, cost.megabytes)


def rows(scratch: Path):
    for shape, make, columns in (
        ("5,000 rows by 2,048 bits", made.fingerprints, 2048),
        ("500 rows by 20,000 genes", made.genes, 20_000),
    ):
        (folder := scratch / make.__name__).mkdir()
        make(folder, columns)
        yield from on_table(folder, shape)
