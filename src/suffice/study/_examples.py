"""The files that the README and the guides use."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import make_folder, replacing
from suffice._base._format import join_names, pluralize
from suffice.study import _made_data as made
from suffice.study._results import ExamplesResult

_LISTING = "EXAMPLES.md"
_MADE = "Synthetic data"
_WISCONSIN = "Breast Cancer Wisconsin (Diagnostic) by Wolberg, Street and Mangasarian, CC BY 4.0, as in scikit-learn"


@dataclass(frozen=True)
class ExampleFile:
    name: str
    about: str
    source: str
    content: bytes


def write_examples(folder: Path, public: bool, seed: int) -> ExamplesResult:
    examples = [*_offline(seed), *_templates(), *(_public() if public else ())]
    rows = [f"| `{example.name}` | {example.about} | {example.source} |" for example in examples]
    listing = "\n".join(["# Example files", "", "| file | holds | source |", "| --- | --- | --- |", *rows, ""])
    contents = {example.name: example.content for example in examples}
    changed = [name for name, new in contents.items() if (folder / name).exists() and _content(folder / name) != new]
    if changed:
        raise InputError(
            f"{folder} already has another {join_names(changed)}. Nothing was changed. Choose a new folder."
        )
    for name, content in (contents | {_LISTING: listing.encode()}).items():
        make_folder((folder / name).parent)
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    verdict = (
        f"Wrote {pluralize(len(examples), 'file')} to {folder}; most are synthetic, and {_LISTING} gives the source "
        "of each."
    )
    return ExamplesResult(verdict=verdict, files=tuple(contents), _source=str(folder))


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _table(name: str, about: str, table: pl.DataFrame, source: str = _MADE) -> ExampleFile:
    return ExampleFile(name, about, source, table.write_csv().encode())


def _offline(seed: int) -> Iterator[ExampleFile]:
    from sklearn.datasets import load_breast_cancer

    screening, evaluating, judging, buying, splitting = np.random.default_rng(seed).spawn(5)
    screen = made.compounds(screening, 8000, "CMP")
    yield _table("library.csv", "Cheap scores of a library of compounds", screen.drop("hit"))
    yield _table("screen.csv", "The same library with every assay result, to stand in for the lab", screen)
    yield _table("known.csv", "A random sample of other compounds, all assayed", made.compounds(screening, 2000, "OLD"))
    yield _table("catalogue.csv", "Compounds on offer", made.compounds(screening, 5000, "CAT").drop("hit"))

    results = made.evaluations(evaluating)
    yield _table("results.csv", "Three models' results on the same items", results)
    for model in ("current", "cheap"):
        log = json.dumps(made.inspect_log(results.filter(model=model))).encode()
        yield ExampleFile(f"logs/{model}.json", f"The results of `{model}`, in the form of an Inspect log", _MADE, log)

    graded = made.graded_answers(judging, 6000)
    is_sampled = pl.Series(judging.permutation(graded.height) < 300)
    sampled = graded.with_columns(human=pl.when(is_sampled).then("human"))
    yield _table("judged.csv", "An LLM judge's grades, and people's on a random 300", sampled)
    yield _table("graded.csv", "The same answers with every human grade, to stand in for the people", graded)

    yield _table("pilot.csv", "A vendor's predictions on a buyer's own tickets", made.pilot(buying, 800))
    yield _table("ratings.csv", "Three simulated raters' labels of other tickets", made.ratings(buying, 800))

    cancer = load_breast_cancer()
    names = [name.replace(" ", "_") for name in cancer.feature_names]
    tumours = pl.DataFrame(cancer.data, names, orient="row").with_columns(malignant=1 - cancer.target)
    tumours = tumours[splitting.permutation(tumours.height)]
    yield _table("tumours_train.csv", "Measurements of tumours, to fit model.py on", tumours[:250], _WISCONSIN)
    yield _table("tumours_test.csv", "The other tumours", tumours[250:], _WISCONSIN)


def _templates() -> Iterator[ExampleFile]:
    """Each says what it is in a comment on its first line."""
    for file in sorted((files("suffice.study") / "_example_files").iterdir(), key=lambda file: file.name):
        if file.is_file():
            about = file.read_text("utf-8").partition("\n")[0].strip("# .")
            yield ExampleFile(file.name.removesuffix(".txt"), about, "Written for the guides", file.read_bytes())


def _public() -> Iterator[ExampleFile]:
    from suffice.study._public_data import jarvis, tox21

    yield ExampleFile(
        "tox21/tox21.csv",
        "7,831 compounds in 12 toxicity assays",
        "Measured by the US Tox21 programme; prepared for MoleculeNet by Wu et al. 2018",
        tox21(),
    )
    yield ExampleFile(
        "jarvis/jarvis.csv",
        "5,572 materials with 15 models' formation energies",
        "JARVIS-Leaderboard (NIST; Choudhary et al. 2024); predictions by its contributors",
        jarvis(),
    )
