"""A tiny good table and options for every verb that reads one."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import suffice

_RNG = np.random.default_rng(0)
_ROWS = 60


def _table(**columns):
    return {name: np.asarray(cells).tolist() for name, cells in columns.items()}


def _names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def _noisy(values, spread):
    return np.round(values + _RNG.normal(0, spread, len(values)), 2)


def _flipped(bits, share):
    return bits ^ (_RNG.random(len(bits)) < share)


_Y = _RNG.integers(0, 2, _ROWS)
_X = _noisy(_Y, 0.3)
_ABILITY = np.linspace(0.3, 0.8, 12)
_ID = _names("é", _ROWS)
_GROUP = _names("g", 20) * 3
_SIDES = np.array([_RNG.permutation(["p", "q", "r"])[:2] for _ in range(_ROWS)])
_TEXTS = [" ".join(_RNG.choice(_names("w", 500), 6)) for _ in range(_ROWS)]

SCREEN = _table(id=_ID, assay=_flipped(_Y, 0.05), x=_X, y=_Y)
LIBRARY = {name: cells for name, cells in SCREEN.items() if name != "y"}
WIDE = _table(item=_ID, group=_GROUP, p=_flipped(_Y, 0.1), q=_flipped(_Y, 0.4), truth=_Y)
LONG = _table(model=np.repeat(["p", "q", "r"], 20), item=_ID[:20] * 3, score=_X)
BOARD = _table(model=_names("é", 12), a=_noisy(_ABILITY, 0.03), b=_noisy(_ABILITY, 0.05), c=_noisy(_ABILITY, 0.03))
TOTALS = _table(model=_names("é", 4), accuracy=[0.5, 0.62, 0.7, 0.85], n=[200] * 4)
BATTLES = _table(model_a=_SIDES[:, 0], model_b=_SIDES[:, 1], winner=np.where(_Y, "model_a", "model_b"))
STREAM = _table(t=np.arange(_ROWS), x=_X, y=_Y)
REGRESSION = _table(x=_X, y=_noisy(_X, 0.2))
VOTES = _table(r1=_flipped(_Y, 0.1), r2=_flipped(_Y, 0.1), r3=_flipped(_Y, 0.2), truth=_Y)
COUNTS = _table(n_a=1 + 4 * _Y, n_b=_RNG.integers(0, 4, _ROWS))
JUDGED = _table(group=_GROUP, judge=_noisy(_X, 0.2), human=[*_X[:40].tolist(), *[None] * 20])
TUNED = _table(
    model=_names("é", 12),
    before=_noisy(_ABILITY, 0.03),
    after=_noisy(_ABILITY + 0.05, 0.02),
    compute=np.round(10 ** np.linspace(1, 4, 12)),
    newer=[0, 1] * 6,
)
QUESTIONS = _table(item=_ID, question=_TEXTS, p=_Y)
CELLS = _table(x=_X, reach=np.abs(_noisy(np.zeros(_ROWS), 0.1)), truth=_X)


@dataclass(frozen=True)
class Case:
    table: dict
    call: Callable
    options: dict

    def run(self, table, **changes):
        return self.call(table, **self.options | changes)


def _case(table, call, **options):
    return Case(table, call, options)


@functools.cache
def certificate():
    import polars as pl

    return suffice.certify(pl.concat([pl.DataFrame(SCREEN)] * 5), evidence="assay,x", action="y", risk=0.2)


def _with_certificate(verb):
    return lambda table, **options: verb(certificate(), table, **options)


def _holdout(table, *, good_at, **options):
    """The table serves as the labels or as the predictions, and a good one as the other."""
    import polars as pl

    good = pl.DataFrame(WIDE)
    with tempfile.TemporaryDirectory() as folder:
        ledger = Path(folder, "ledger")
        suffice.holdout("init", ledger, good if good_at == "init" else table, id="item", truth="truth", **options)
        return suffice.holdout("submit", ledger, table if good_at == "init" else good, prediction="p", submission="p")


def _campaign(table, *, good_at, **options):
    """The table serves as the library or as the results, and a good one as the other."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "campaign")
        started = suffice.campaign("init", file, LIBRARY if good_at == "init" else table, **options)
        return suffice.campaign("submit", file, table) if good_at == "init" else started


def _shortlist_of(batch, **options):
    return suffice.shortlist(SCREEN, batch, **options)


def _init(table, **options):
    with tempfile.TemporaryDirectory() as folder:
        return suffice.init(table, output=Path(folder, "study.toml"), **options)


def _overlap(table, **options):
    return suffice.overlap(table, corpus=iter(_TEXTS[:20] * 3), **options)


def classifier(rows):
    return (np.asarray(rows["x"], dtype=float) > 0.5).astype(int)


def regressor(rows):
    return np.asarray(rows["x"], dtype=float)


_DECISION = {"evidence": "assay,x", "action": "y", "id": "id"}
_STRESS = {"target": "y", "perturbations": "noise=0.5"}
CASES = {
    "audit": _case(SCREEN, suffice.audit, **_DECISION, bins=3),
    "audit-window": _case(SCREEN, suffice.audit, **_DECISION, window=0.1),
    "audit-each": _case(REGRESSION, suffice.audit, evidence="x", action="y > 0.5", each=True, truth="y", neighbors=3),
    "certify": _case(SCREEN, suffice.certify, **_DECISION, risk=0.3),
    "decide": _case(SCREEN, _with_certificate(suffice.decide), id="id"),
    "campaign-library": _case(LIBRARY, functools.partial(_campaign, good_at=None), **_DECISION, risk=0.3),
    "campaign-results": _case(SCREEN, functools.partial(_campaign, good_at="init"), **_DECISION, risk=0.3),
    "shortlist-labelled": _case(SCREEN, functools.partial(suffice.shortlist, batch=SCREEN), **_DECISION, fdr=0.3),
    "shortlist-batch": _case(SCREEN, _shortlist_of, **_DECISION, fdr=0.3),
    "monitor": _case(SCREEN, _with_certificate(suffice.monitor), id="id"),
    "complete": _case(SCREEN, suffice.complete, evidence="assay", action="y", probes="x", splits=2),
    "replay": _case(SCREEN, suffice.replay, **_DECISION, bins=3, splits=2),
    "bound": _case(
        CELLS, suffice.bound, response="x + h", unknown="h", constraint="abs(h) <= reach", threshold=0.5, truth="truth"
    ),
    "rank": _case(LONG, suffice.rank, model="model", item="item", score="score"),
    "rank-predictions": _case(WIDE, suffice.rank, models="p,q", truth="truth", cluster="group"),
    "rank-totals": _case(TOTALS, suffice.rank, model="model", score="accuracy", size="n"),
    "compare": _case(LONG, suffice.compare, model="model", item="item", score="score", candidate="p", baseline="q"),
    "compare-slices": _case(WIDE, suffice.compare, candidate="p", baseline="q", truth="truth", by="group", margin=0.1),
    "compare-sequential": _case(WIDE, suffice.compare, candidate="p", baseline="q", cluster="group", sequential=True),
    "rank-battles": _case(BATTLES, suffice.rank),
    "lottery": _case(BOARD, suffice.lottery, model="model", tasks="a,b,c"),
    "transfer": _case(BOARD, suffice.transfer, benchmark="a", deployment="b", id="model", predict="0.6"),
    "transfer-mix": _case(WIDE, suffice.transfer, models="p,q", truth="truth", by="truth", mix="0=0.2,1=0.8"),
    "power": _case(LONG, suffice.power, model="model", item="item", score="score", models="p,q", gap=0.1),
    "stress": _case(STREAM, functools.partial(suffice.stress, classifier), **_STRESS, time="t"),
    "stress-regression": _case(REGRESSION, functools.partial(suffice.stress, regressor), **_STRESS),
    "lifecycle": _case(
        STREAM, functools.partial(suffice.lifecycle, "linear"), target="y", time="t", start=20, period=5
    ),
    "lint": _case(LONG, suffice.lint, model="model", item="item", score="score"),
    "lint-predictions": _case(WIDE, suffice.lint, models="p,q", truth="truth", item="item", task="group"),
    "lint-board": _case(BOARD, suffice.lint, model="model", tasks="a,b,c"),
    "holdout-labels": _case(WIDE, functools.partial(_holdout, good_at="submit")),
    "holdout-predictions": _case(WIDE, functools.partial(_holdout, good_at="init"), metric="mae"),
    "labels": _case(VOTES, suffice.labels, raters="r1,r2,r3", truth="truth"),
    "labels-interval": _case(VOTES, suffice.labels, raters="r1,r2,r3", level="interval"),
    "labels-counts": _case(COUNTS, suffice.labels, counts="n_*"),
    "judge": _case(JUDGED, suffice.judge, judge="judge", human="human", cluster="group"),
    "adjust": _case(
        TUNED,
        suffice.adjust,
        model="model",
        before="before",
        after="after",
        compute="compute",
        newer="newer == 1",
        chance="0.25",
    ),
    "overlap": _case(QUESTIONS, _overlap, content="question", ngram=4, models="p", item="item"),
    "init": _case(SCREEN, _init),
}
