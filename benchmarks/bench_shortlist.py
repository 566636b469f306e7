"""The true hits that `shortlist` finds in HIV and WBM from 2,000 random labels, over 30 draws."""

import numpy as np
import polars as pl
from measure import DATA, Row, skipped

import suffice


def screens():
    hiv = pl.read_csv(DATA / "screening/hiv_scores.csv.gz")
    yield "HIV", hiv.select("score", hit=pl.col("HIV_active") == 1), 0.3, 170
    wbm = pl.read_csv(DATA / "materials/wbm_plotted_subset.csv.gz", infer_schema_length=None)
    hull = pl.col("e_above_hull_dft")
    predicted = hull + pl.col("e_form_eqv2_m_omat") - pl.col("e_form_dft")
    yield "WBM", wbm.select(score=predicted, hit=hull <= 0), 0.2, 3100


def rows(scratch):
    if not DATA.is_dir():
        return skipped("shortlist", "the public data sets are not at hand")
    for name, table, fdr, target in screens():
        found, false_shares = [], []
        for draw in range(30):
            order = np.random.default_rng(draw).permutation(table.height)
            result = suffice.shortlist(
                table[order[:2000]], table[order[2000:]], evidence="score", action="hit", fdr=fdr
            )
            found.append(result.table.filter("selected")["hit"].sum())
            false_shares.append((result.listed - found[-1]) / max(1, result.listed))
        mean, share, stderr = np.mean(found), np.mean(false_shares), np.std(false_shares, ddof=1) / np.sqrt(30)
        what = f"`shortlist` on {name} at {fdr}: {mean:,.0f} true hits, {share:.1%} false (standard error {stderr:.1%})"
        yield Row(what, f"{target:,} hits", mean / target, "at least 1", mean >= target and share <= fdr + 2 * stderr)
