"""The `adjust` verb."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._core import _option_types as option_types
from suffice._core._options import Common, Names
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.validity._adjust.result import AdjustResult


@verb(
    Question.VALIDITY,
    example="suffice adjust models.csv --before mmlu --after mmlu_tuned --compute flops --newer is_new --chance 0.25",
    main=("family",),
)
def adjust(
    table: Annotated[Any, option_types.table("Models' scores: a table, or JSON nested by condition, task and model.")],
    *,
    before: Annotated[
        Names | None, option_types.columns("The scores as shipped: columns, or a value of --condition.")
    ] = None,
    after: Annotated[
        Names | None, option_types.columns("The scores after equal fine-tuning, in the same order.")
    ] = None,
    compute: Annotated[
        Names | None, option_types.columns("The column of pretraining compute, not its logarithm.")
    ] = None,
    parameters: Annotated[
        Names | None, option_types.columns("The column of model sizes, in place of --compute.")
    ] = None,
    tokens: Annotated[
        Names | None, option_types.columns("The column of pretraining tokens, with --parameters.")
    ] = None,
    newer: Annotated[
        str | None,
        option_types.text("The models whose lead is in question: a yes-or-no column or a condition.", "EXPRESSION"),
    ] = None,
    chance: Annotated[
        Any, option_types.texts("The score of guessing: one number, or one for each benchmark, in order.", "NUMBER")
    ] = None,
    after_score: Annotated[
        str,
        option_types.choice(
            "What the fit takes as 'after': the better of both scores, or the tuned one.", "best", "raw"
        ),
    ] = "best",
    family: Annotated[
        Names | None, option_types.columns("The column that groups related models, left out together.")
    ] = None,
    family_pattern: Annotated[
        str | None,
        option_types.text("A regular expression for the part of a model's name that is its family.", "PATTERN"),
    ] = None,
    model: Annotated[Names | None, option_types.columns("The column, or columns, that name the model.")] = None,
    models: Annotated[Names | None, option_types.columns("The names of the models to keep.")] = None,
    task: Annotated[Names | None, option_types.columns("In a long table, the column that names the benchmark.")] = None,
    tasks: Annotated[
        Names | None, option_types.columns("The benchmarks: names to keep, or with --condition the columns of scores.")
    ] = None,
    condition: Annotated[
        Names | None, option_types.columns("The column that says whether a row is before or after.")
    ] = None,
    score: Annotated[Names | None, option_types.columns("With --condition, the column with the score.")] = None,
    losses: Annotated[Names | None, option_types.columns("The benchmarks on which lower is better.")] = None,
    lower_is_better: Annotated[bool, option_types.flag("All scores are losses.")] = False,
    where: Annotated[str | None, option_types.text("Keep only the rows for which this holds.", "EXPRESSION")] = None,
    **common: Unpack[Common],
) -> "AdjustResult":
    """Say whether a lead is due to training on the test task.

    Compares scores before and after every model is fine-tuned alike: the lead of newer models at equal compute, and
    how well benchmarks agree on the ranking. Without the scores after fine-tuning, nothing can be concluded.

    Returns
    -------
    AdjustResult
        `leads` holds, by benchmark, the newer models' lead `before` and `after` fine-tuning, its `change` and a
        `status`. `agreement` holds the mean Kendall tau between benchmarks, likewise. `table` has the scores.

    Examples
    --------
    >>> import suffice
    >>> scores = {
    ...     "math_before": [0.2, 0.5, 0.3, 0.6], "math_after": [0.4, 0.5, 0.6, 0.7],
    ...     "code_before": [0.3, 0.2, 0.4, 0.5], "code_after": [0.4, 0.5, 0.6, 0.8],
    ... }
    >>> agreement = suffice.adjust(scores, before="*_before", after="*_after").agreement
    >>> round(agreement.before.value, 2), round(agreement.after.value, 2)
    (0.33, 1.0)
    """
    from suffice.validity._adjust.read import AdjustOptions, read_scores
    from suffice.validity._adjust.run import run_adjust

    options = AdjustOptions(
        before=before,
        after=after,
        compute=compute,
        parameters=parameters,
        tokens=tokens,
        newer=newer,
        chance=chance,
        keeps_best=after_score == "best",
        family=family,
        family_pattern=family_pattern,
        model=model,
        models=models,
        task=task,
        tasks=tasks,
        condition=condition,
        score=score,
        losses=losses,
        lower_is_better=lower_is_better,
        where=where,
    )
    return run_adjust(read_scores(table, options), options, common["confidence"])
