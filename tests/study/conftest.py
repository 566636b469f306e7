import shutil
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
import pytest

import suffice
from suffice._core import _option_types as option_types
from suffice._core._figures import Exact
from suffice._core._verb import VERBS, Question, verb
from suffice.tables._open import open_table

CLAIM = """\
[claim]
title = "Two screens clear a sample"
table = "rows.csv"
id = "id"
evidence = ["a", "b"]
action = "toxic"
"""
WHOLE = """\
risk = 0.1
probes = { probe = 2 }
prediction = "a"
truth = "toxic"
owner = "the lab lead"
notify = "quality"
review_date = 2999-01-01
require = "certified_fraction >= 0.7"
benchmark = { task = "Screening", distribution = "Library" }
deployment = { task = "screening.", distribution = "Field" }

[[note]]
author = "the toxicologist"
text = "Probably fine."
"""


def write_study(folder, text="", claim=CLAIM):
    """Four fibers of 100 rows. Only (0, 1) is mixed, with 40 toxic rows, so 75% are certified."""
    folder.mkdir(parents=True, exist_ok=True)
    row = np.arange(400)
    a, b = row % 2, row // 2 % 2
    probe = (row < 160).astype(int)
    columns = {"id": [f"secret-{n}" for n in row], "a": a, "b": b, "probe": probe, "toxic": a | (b & probe)}
    pl.DataFrame(columns).write_csv(folder / "rows.csv")
    (folder / "study.toml").write_text(claim + text, encoding="utf-8")
    return folder / "study.toml"


@pytest.fixture
def study(tmp_path):
    """`study(text)` writes the table, and a study of the usual claim followed by `text`."""
    return lambda text="", claim=CLAIM, folder="in": write_study(tmp_path / folder, text, claim)


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """A package with every part, shared because charts are slow. Change only `copy`."""
    root = tmp_path_factory.mktemp("whole")
    return root / "package", suffice.run(write_study(root / "in", WHOLE), output=root / "package")


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole[0].parent, tmp_path / "copy") / "package"


@dataclass(frozen=True, kw_only=True, repr=False)
class Tally(suffice.Result):
    kind = "tally"
    total: Exact[float]
    names: tuple[str, ...]

    def _next_steps(self):
        return [f"Look at {self.names[0]}."]


@pytest.fixture
def tally():
    """A verb that the study code has never heard of. It draws no chart, so its packages are quick."""

    @verb(Question.COMPLETENESS, example="")
    def tally(
        table: Annotated[Any, option_types.table("Rows.")],
        *,
        weight: Annotated[float, option_types.amount("Of each row.")] = 1,
        trouble: Annotated[str | None, option_types.text("How to go wrong.")] = None,
        **common,
    ) -> "Tally":
        """Count rows."""
        troubles = {"error": ZeroDivisionError, "exit": SystemExit, "panic": pl.exceptions.PanicException}
        if trouble in troubles:
            raise troubles[trouble]("at secret-7")
        rows = open_table(table).frame.collect().height
        lazy = pl.LazyFrame({"n": ["x" if trouble == "table" else "1"]}).cast(pl.Int64)
        result = Tally(verdict="Counted.", total=rows * weight, names=("secret-1",), used=rows, _tables={"one": lazy})
        return Unshowable(**vars(result)) if trouble == "view" else result

    yield '[[step]]\nrun = "tally"\n'
    del VERBS["tally"]


class Unshowable(Tally):
    def _own_page(self):
        raise KeyError("page")


@pytest.fixture
def contents():
    """Every file under a folder, with its bytes."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
