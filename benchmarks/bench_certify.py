"""How much is decided under a guarantee on public data."""

from pathlib import Path

import numpy as np
import polars as pl
from measure import DATA, Row, skipped
from sklearn.datasets import load_digits

import suffice


def decided(table, **options):
    return suffice.replay(table, **options).policies["guaranteed"].decided_fraction


def stable_materials_found(draws=30, labels=2000):
    """The mean number of true hits among the unlabelled rows, and how many lists fell short of their precision."""
    hull = pl.col("e_above_hull_dft")
    wbm = pl.read_csv(DATA / "materials/wbm_plotted_subset.csv.gz").select(
        score=hull + pl.col("e_form_eqv2_m_omat") - pl.col("e_form_dft"), stable=(hull <= 0).cast(pl.Int8)
    )
    lists = []
    for draw in range(draws):
        known, new = np.split(np.random.default_rng(draw).permutation(wbm.height), [labels])
        certificate = suffice.certify(wbm[known], evidence="score", action="stable", precision="1=0.8")
        lists.append(suffice.decide(certificate, wbm[new]).table.filter(decision=1)["stable"])
    return np.mean([hits.sum() for hits in lists]), sum(hits.sum() < 0.8 * len(hits) for hits in lists)


def rows(scratch: Path):
    pixels, digit = load_digits(return_X_y=True)
    ours = decided(pl.DataFrame(pixels).with_columns(y=digit), evidence="*", action="y", risk=0.03, splits=20)
    yield Row(f"`certify` on digits, risk 0.03: {ours:.1%} decided", "88%", ours / 0.88, "at least 1", ours >= 0.88)
    if not DATA.is_dir():
        skipped("certify", "../shared/data is not at hand")
        return
    claim = {"evidence": "fe_*,gap_*", "action": "band_gap > 1", "splits": 30}
    for limit, rate, theirs in (("risk", 0.01, 0.88), ("false_rate", 0.00128, 0.58)):
        ours = decided(DATA / "jarvis/jarvis.csv.gz", **claim, **{limit: rate})
        what = f"`certify` on JARVIS, {limit} {rate}: {ours:.1%} decided"
        yield Row(what, f"a prototype: {theirs:.0%}", ours / theirs, "at least 1", ours >= theirs)
    hits, short = stable_materials_found()
    what = f"`certify` on WBM, precision 0.8: {hits:,.0f} true hits; {short} of 30 lists under it"
    yield Row(what, "2,700", hits / 2700, "at least 1", hits >= 2700)
