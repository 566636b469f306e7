"""The `holdout` verb."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, Names
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.validity._holdout.result import HoldoutResult

_LEDGER = replace(option_types.input_file("The ledger, an SQLite file. It holds the labels.", "LEDGER"), is_state=True)
_METRIC = replace(
    option_types.text("For init: accuracy, brier or mae, or scikit-learn's name for one. Default: accuracy.", "NAME"),
    schema={"type": "string", "examples": ["accuracy", "brier", "mae"]},
)


@verb(
    Question.VALIDITY,
    example="suffice holdout submit test.ledger predictions.csv --submission my-model",
    main=("id", "truth", "budget", "prediction", "final"),
)
def holdout(
    command: Annotated[
        Literal["init", "submit", "status"], option_types.choice("init, submit or status.", "init", "submit", "status")
    ],
    ledger: Annotated[PathLike, _LEDGER],
    table: Annotated[Any, option_types.table("For init, the labels. For submit, the predictions.")] = None,
    *,
    id: Id = None,
    truth: Annotated[Names | None, option_types.columns("For init: the column of labels.")] = None,
    metric: Annotated[str | None, _METRIC] = None,
    budget: Annotated[
        int | None, option_types.whole("For init: how many submissions to allow. Default: 100.", 1)
    ] = None,
    step: Annotated[
        float | None,
        option_types.fraction("For init: the Ladder's fixed step. Without it, each step is a standard error."),
    ] = None,
    final_share: Annotated[
        float | None, option_types.share("For init: the share of items to seal for one last score. Default: 0.2.")
    ] = None,
    prediction: Annotated[Names | None, option_types.columns("For submit: the column of predictions.")] = None,
    submission: Annotated[str | None, option_types.text("For submit: what to call the submission.", "NAME")] = None,
    final: Annotated[bool, option_types.flag("For submit: score on the sealed items. It can be done once.")] = False,
    expect: Annotated[
        str | None, option_types.text("A head that the ledger once had, as kept elsewhere.", "HEAD")
    ] = None,
    **common: Unpack[Common],
) -> "HoldoutResult":
    """Guard a test set that is scored again and again.

    A submission's score is released only if it clearly beats the best so far (the Ladder), within a budget. A sealed
    part gives one last honest score. It does not stop anyone who can read the labels or the ledger.

    Returns
    -------
    HoldoutResult
        `accepted` says whether a submission's score was released, `best_score` is the best so far and `remaining`
        what is left of the budget. `final` is the score on the sealed items, and `head` the ledger's last hash.

    Examples
    --------
    >>> import suffice
    >>> suffice.holdout("init", "test.ledger", {"label": [0, 1] * 50}, budget=10, final_share=0).items
    100
    >>> result = suffice.holdout("submit", "test.ledger", {"guess": [0, 1, 1, 1] * 25})
    >>> result.accepted, result.best_score, result.remaining
    (True, 0.75, 9)
    """
    from suffice.validity._holdout.run import HoldoutOptions, run_holdout

    options = HoldoutOptions(
        command=command,
        id=id,
        truth=truth,
        metric=metric,
        budget=budget,
        step=step,
        final_share=final_share,
        prediction=prediction,
        submission=submission,
        final=final,
        expect=expect,
        seed=common["seed"],
        confidence=common["confidence"],
    )
    return run_holdout(ledger, table, options)
