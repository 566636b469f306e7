"""The demo: a synthetic library of compounds, from a model's score to a campaign's guarantee."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffice._base._format import percent
from suffice.completeness._campaign import campaign
from suffice.completeness._campaign.result import CampaignResult
from suffice.study._card_page import witness_text
from suffice.study._made_data import compounds
from suffice.study._results import RunResult
from suffice.study._study import load_study
from suffice.study._write_package import run_study

_KNOWN, _CAMPAIGN = "known.csv", "screen.campaign"


def run_demo(output: Path, common: Mapping[str, Any]) -> RunResult:
    rng = np.random.default_rng(common["seed"])
    known = compounds(rng, 2000, "OLD")
    library = compounds(rng, 8000, "CMP")
    calls = known.select("id", prediction=_named(pl.col("score_model") >= 0.5), assay=_named(pl.col("hit") == 1))
    with tempfile.TemporaryDirectory() as scratch:
        calls.write_csv(Path(scratch, _KNOWN))
        screen = _screened(Path(scratch, _CAMPAIGN), library, known, common)
        study = Path(scratch, "study.toml")
        study.write_bytes((files("suffice.study") / "_demo.toml").read_bytes())
        result = run_study(load_study(study), output, False, common, bundled=[_KNOWN, _CAMPAIGN])
    hits = calls.filter(assay="active")
    story = (
        f"1. A high score does not settle the decision. On {known.height:,} synthetic compounds, a model is right "
        f"{percent(calls.filter(prediction=pl.col('assay')).height / calls.height)} of the time, yet it misses "
        f"{hits.filter(prediction='inactive').height} of the {hits.height} hits.",
        f"2. Here are two that it cannot tell apart. {witness_text(result._package)}",
        f"3. A campaign settles it for a new library. {result.verdict} As the data is synthetic, we can look: it found "
        f"{percent((screen.hits or 0) / library.filter(hit=1).height)} of the hits.",
        f"4. Here is the package. Open {output / 'report.html'}, or check it with: suffice verify {output} --recompute",
    )
    return replace(result, _story=story)


def _named(is_hit: pl.Expr) -> pl.Expr:
    return pl.when(is_hit).then(pl.lit("active")).otherwise(pl.lit("inactive"))


def _screened(path: Path, library: pl.DataFrame, known: pl.DataFrame, common: Mapping[str, Any]) -> CampaignResult:
    """The campaign sees a compound's result only once it has asked for it."""
    state = campaign(
        "init",
        path,
        library.drop("hit"),
        id="id",
        evidence="score_*",
        action="hit",
        miss={1: 0.1},
        labelled=known,
        batch=384,
        seed=common["seed"],
        confidence=common["confidence"],
    )
    while state.requested:
        state = campaign("submit", path, library.join(state.to_measure, on="id", how="semi").select("id", "hit"))
    return state
