"""What campaigns cost on public libraries, how often they break their promise, and the time of a large round.

Run it alone with the parts to run, such as `python benchmarks/bench_campaign.py costs shift`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measure import DATA, FULL, Row, cost_of, skipped

import suffice
from suffice._base._source import Source
from suffice.completeness._campaign.inputs import CampaignOptions, start
from suffice.completeness._campaign.simulate import actual_rate, play

RUNS = 40
ROUND = """
import sys, time, suffice
from suffice.completeness._campaign import learner
spent, assess = [], learner.assess
def timed(*arguments):
    start = time.process_time()
    assessed = assess(*arguments)
    spent.append(time.process_time() - start)
    return assessed
learner.assess = timed
suffice.campaign("submit", sys.argv[1], sys.argv[2], output=sys.argv[3])
print(sum(spent))
"""


def campaigns(library, seeds, **given):
    """Each campaign's cost, and whether it broke its promise."""
    unset = dict.fromkeys(("id", "risk", "miss", "batch", "rounds", "labelled", "expect"))
    for seed in seeds:
        options = CampaignOptions(**unset | given, seed=seed, confidence=0.95)
        campaign, truth, _ = start(Source(library), options, simulated=True)
        rate = actual_rate(campaign, play(campaign, truth))
        yield len(campaign.codes) - campaign.cut.decided, (rate or 0) > campaign.rules.limit


def read(name):
    return pl.read_csv(DATA / name, infer_schema_length=None)


def costs(scratch):
    wbm = read("materials/wbm_plotted_subset.csv.gz")
    hulls = pl.col("^e_form_.*$").exclude("e_form_dft") + pl.col("e_above_hull_dft") - pl.col("e_form_dft")
    libraries = [
        ("JARVIS", read("jarvis/jarvis.csv.gz"), "fe_*,gap_*", "band_gap > 1", {"risk": 0.01, "batch": 100}, 2250),
        ("Tox21", read("tox21/tox21.csv"), "NR-*", "SR-p53", {"risk": 0.02, "batch": 100}, 3000),
        (
            "WBM",
            wbm.select(hulls, "e_above_hull_dft"),
            "e_form_*",
            "e_above_hull_dft <= 0",
            {"miss": {"true": 0.1}, "batch": 500},
            7100,
        ),
    ]
    for name, library, evidence, action, goal, target in libraries:
        cost, broken = np.array(list(campaigns(library, range(RUNS), evidence=[evidence], action=action, **goal))).T
        stderr = cost.std(ddof=1) / np.sqrt(len(cost))
        what = f"`campaign` on {name}: {cost.mean():,.0f} ({stderr:.0f}) measured; {broken.sum()} of {RUNS} broken"
        yield Row(what, f"a target: {target:,}", cost.mean() / target, "at most 1", cost.mean() <= target)


def shift(scratch):
    runs, total = [], 0
    for _, target in read("screening/chembl_by_year.csv.gz").group_by("target", maintain_order=True):
        earlier, later = (target.filter(era=era).drop("id") for era in ("earlier", "later"))
        claim = {"evidence": ["score"], "action": "p_activity >= 7", "risk": 0.2, "labelled": Source(earlier)}
        for rounds in (0, None):
            runs += campaigns(later, range(10), rounds=rounds, **claim)
            total += 10 * later.height
    cost, broken = np.array(runs).T
    what = f"`campaign` on ChEMBL by year: {1 - cost.sum() / total:.0%} decided; {broken.sum()} of {len(runs)} broken"
    yield Row(what, "the promise: 5%", broken.mean() / 0.05, "at most 1", broken.mean() <= 0.05)


def large(scratch):
    rng = np.random.default_rng(0)
    library = pl.DataFrame(rng.normal(size=(1_000_000, 30))).with_row_index("id")
    noise = pl.Series(rng.normal(0, 0.3, library.height))
    truth = library.select("id", hit=pl.col("column_0") + pl.col("column_1") + noise > 2)
    file, results = scratch / "large.campaign", scratch / "results.csv"
    first = suffice.campaign("init", file, library, id="id", evidence="column_*", action="hit", risk=0.01)
    truth.join(first.to_measure, on="id", how="semi").write_csv(results)
    cost = cost_of("-c", ROUND, file, results, scratch / "next.csv")
    ratio = cost.cpu_seconds / float(cost.printed)
    what, met = "a `campaign` round, 1,000,000 rows by 30", ratio <= 2 and cost.megabytes < 2000
    yield Row(what, "its learner's fitting and scoring", ratio, "at most 2, in 2 GB", met, cost.megabytes)


def rows(scratch: Path):
    yield from large(scratch)
    if not FULL or not DATA.is_dir():
        skipped("campaigns on public libraries", "they need --full and ../shared/data")
        return
    yield from costs(scratch)
    yield from shift(scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:]:
            for row in {"costs": costs, "shift": shift, "large": large}[part](Path(folder)):
                print(row, flush=True)
