"""The verbs that make and check evidence packages."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, General, Id, Names
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.study._results import DiffResult, ExamplesResult, InitResult, RunResult, VerifyResult

_Tolerance = Annotated[float, option_types.amount("Figures count as equal within this relative difference.")]


@verb(Question.STUDY, example="suffice init results.csv --action toxic")
def init(
    table: Annotated[Any, option_types.table("The file that the study is about. Several join on --id.")],
    *,
    evidence: Annotated[Names | None, option_types.columns("What the benchmark measured. Guessed if left out.")] = None,
    action: Annotated[
        str | None, option_types.text("What each candidate really needs. Guessed if left out.", "ACTION")
    ] = None,
    id: Id = None,
    output: Annotated[
        PathLike, option_types.output("The study to write. An existing file is never replaced.")
    ] = "study.toml",
    **common: Unpack[Common],
) -> "InitResult":
    """Look at a table and write a commented study that runs.

    Returns
    -------
    InitResult
        The `evidence` and `action` that the study names, given or guessed.

    Examples
    --------
    >>> import suffice
    >>> from pathlib import Path
    >>> _ = Path("rows.csv").write_text("screen,toxic\\n" + "0,0\\n1,1\\n" * 20)
    >>> suffice.init("rows.csv", action="toxic").evidence
    ('screen',)
    """
    from suffice.study._init import first_study

    return first_study(table, Path(output), evidence=evidence, action=action, id=id)


@verb(Question.STUDY, example="suffice run study.toml -o package")
def run(
    study: Annotated[PathLike, option_types.input_file("The study, a TOML file.", "STUDY")],
    *,
    output: Annotated[
        PathLike | None, option_types.output("The package's folder: new, empty or an earlier package.", "FOLDER")
    ] = None,
    redact: Annotated[
        bool, option_types.flag("For publishing: leave out ids, witnesses, rows, rules and small cells.")
    ] = False,
    **common: Unpack[General],
) -> "RunResult":
    """Run a study, and write an evidence package that someone else can verify.

    The package holds a report, package.json, a Markdown summary, JUnit XML, certificates, tables and a
    ledger of runs. Its gate passes only if every requirement does and every step finishes.

    Returns
    -------
    RunResult
        The `card`, the `gate` and its `requirements`, the package's `digest`, and each step's result in `results`.

    Examples
    --------
    >>> import suffice
    >>> from pathlib import Path
    >>> _ = Path("plan.toml").write_text("step = [{run = 'power', gap = 0.02, disagreement = 0.1}]")
    >>> suffice.run("plan.toml").results["power"].items
    1955
    """
    from suffice.study._study import load_study
    from suffice.study._write_package import run_study

    if not isinstance(study, str | os.PathLike):
        raise InputError(f"The study must be the path of a TOML file, not a {type(study).__name__}.")
    return run_study(load_study(Path(study)), None if output is None else Path(output), redact, common)


@verb(Question.STUDY, example="suffice verify package --recompute")
def verify(
    package: Annotated[PathLike, option_types.input_file("The folder that `run` wrote.", "FOLDER")],
    *,
    expect: Annotated[
        str | None, option_types.text("The digest, or the ledger's last hash, as kept elsewhere.", "DIGEST")
    ] = None,
    recompute: Annotated[bool, option_types.flag("Run the package's study again, and compare the figures.")] = False,
    run_code: Annotated[
        bool, option_types.flag("For --recompute: also load the models and code that the study names.")
    ] = False,
    inputs: Annotated[
        PathLike | None, option_types.input_file("For --recompute: where the study's paths start.", "FOLDER")
    ] = None,
    tolerance: _Tolerance = 1e-6,
    **common: Unpack[General],
) -> "VerifyResult":
    """Check that a package is as it was written. Exit status 1 if it is not.

    Finds any changed, missing or added file, and any break in the ledger. It runs nothing from the package
    unless you give --recompute, and no code of the study unless you also give --run-code.

    Returns
    -------
    VerifyResult
        Whether the package is `intact`, its `digest`, and the `problems` found.

    Examples
    --------
    >>> import suffice
    >>> from pathlib import Path
    >>> _ = Path("plan.toml").write_text("step = [{run = 'power', gap = 0.02, disagreement = 0.1}]")
    >>> digest = suffice.run("plan.toml", output="package").digest
    >>> suffice.verify("package", expect=digest).intact
    True
    """
    from suffice.study._steps import refusing_code
    from suffice.study._verify import verify_package

    with refusing_code(not run_code):
        return verify_package(package, expect=expect, recompute=recompute, inputs=inputs, tolerance=tolerance)


@verb(Question.STUDY, example="suffice diff last-month package")
def diff(
    before: Annotated[PathLike, option_types.input_file("The earlier package.", "BEFORE")],
    after: Annotated[PathLike, option_types.input_file("The later package.", "AFTER")],
    *,
    tolerance: _Tolerance = 1e-6,
    **common: Unpack[General],
) -> "DiffResult":
    """Show what changed between two packages: data, schema, settings, figures and verdicts.

    Returns
    -------
    DiffResult
        Whether they are `identical`, the `changes`, and their `counts` by area.

    Examples
    --------
    >>> import suffice
    >>> from pathlib import Path
    >>> _ = Path("plan.toml").write_text("step = [{run = 'power', gap = 0.02, disagreement = 0.1}]")
    >>> _ = suffice.run("plan.toml", output="package")
    >>> suffice.diff("package", "package").identical
    True
    """
    from suffice.study._verify import diff_packages

    return diff_packages(before, after, tolerance)


@verb(Question.STUDY, example="suffice demo")
def demo(
    *,
    output: Annotated[PathLike, option_types.output("The package's folder.", "FOLDER")] = "suffice-demo",
    **common: Unpack[General],
) -> "RunResult":
    """Try Suffice offline: a high score, the decision that it leaves open, and a campaign that settles it.

    Screens a synthetic library of compounds, and writes the evidence package with all that is needed to recompute it.

    Returns
    -------
    RunResult
        As from `run`: the `card`, the `gate` and each step's result in `results`.

    Examples
    --------
    >>> import suffice
    >>> suffice.demo(output="demo").card.screen.status
    'certified'
    """
    from suffice.study._demo import run_demo

    return run_demo(Path(output), common)


@verb(Question.STUDY, example="suffice examples work")
def examples(
    folder: Annotated[PathLike, option_types.output("Where to write them. No other file is replaced.", "FOLDER")],
    *,
    public: Annotated[bool, option_types.flag("Also download the paper's data, Tox21 and JARVIS.")] = False,
    **common: Unpack[General],
) -> "ExamplesResult":
    """Write every file that the README and the guides use.

    It needs no network. Most of the data is synthetic, from --seed; EXAMPLES.md gives the source of each file.

    Returns
    -------
    ExamplesResult
        `files` names what was written.

    Examples
    --------
    >>> import suffice
    >>> "library.csv" in suffice.examples("work").files
    True
    """
    from suffice.study._examples import write_examples

    return write_examples(Path(folder), public, common["seed"])
