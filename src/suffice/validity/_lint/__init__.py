"""The `lint` verb."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._core import _option_types as option_types
from suffice._core._options import Names
from suffice._core._result_options import ResultsInput, WithResults
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.validity._lint.result import LintResult

_NOISE = option_types.OptionType(
    "The share of labels that are wrong.",
    "a fraction from 0 to 1, such as 0.03",
    option_types.as_share,
    {"type": "number", "minimum": 0, "maximum": 1},
    "RATE",
)


@verb(
    Question.VALIDITY,
    example="suffice lint predictions.csv --truth label --label-noise 0.01",
    main=("model", "item", "score", "task", "gap"),
)
def lint(
    table: ResultsInput,
    *,
    gap: Annotated[
        float | None, option_types.amount("The gain to detect. Default, for scores from 0 to 1: 0.01.")
    ] = None,
    chance: Annotated[float | None, option_types.real("The score of guessing. --truth gives it too.")] = None,
    baseline: Annotated[
        float | None, option_types.real("The score of a trivial method. --truth gives one too.")
    ] = None,
    human: Annotated[float | None, option_types.real("The score that people reach.")] = None,
    label_noise: Annotated[float | None, _NOISE] = None,
    date: Annotated[
        Names | None, option_types.columns("The column with each model's date, as 2025-03-31 or 2025.")
    ] = None,
    family: Annotated[Names | None, option_types.columns("The column that groups related models.")] = None,
    published: Annotated[Names | None, option_types.columns("The column with each model's published score.")] = None,
    model_info: Annotated[
        Any, option_types.table("A row for each model, with --date, --family or --published.")
    ] = None,
    content: Annotated[Names | None, option_types.columns("The column, or columns, with each item's text.")] = None,
    label: Annotated[
        Names | None, option_types.columns("The column of right answers, where the cells are scores.")
    ] = None,
    position: Annotated[
        Names | None, option_types.columns("The column that says where the right option stands.")
    ] = None,
    options: Annotated[
        Names | None, option_types.columns("The columns with the texts of the options, in order.")
    ] = None,
    metadata: Annotated[Names | None, option_types.columns("Columns that should not give the label away.")] = None,
    card: Annotated[
        Any, option_types.input_file("A TOML file of declared facts: cost, raters, licences, fingerprint.")
    ] = None,
    subset_size: Annotated[
        int | None, option_types.whole("The items in each exported subset. Default: a fifth.", 1)
    ] = None,
    **common: Unpack[WithResults],
) -> "LintResult":
    """Check a benchmark's design from its results: power, headroom, faulty items and submissions, shortcuts.

    Each check has a code, a figure and a remedy. One that lacks its input is 'not checked', and says what it needs.
    --tables also writes a harder and a smaller subset, each chosen on some models and checked on the others.

    Returns
    -------
    LintResult
        `checks` holds each check's `code`, `status`, `figure`, `message` and `remedy`; `warnings` and `not_checked`
        count them. Key figures, such as `power`, `items_needed` and `headroom`, are None where the input is lacking.

    Examples
    --------
    >>> import suffice
    >>> solved = {"old": [1, 0, 1, 0, 0] * 40, "new": [1, 1, 1, 0, 0] * 40}
    >>> result = suffice.lint(solved, gap=0.02)
    >>> result.underpowered, round(result.headroom, 2)
    (True, 0.4)
    """
    from suffice.validity._lint.inputs import LintOptions
    from suffice.validity._lint.run import run_lint

    lint_options = LintOptions(
        gap=gap,
        chance=chance,
        baseline=baseline,
        human=human,
        label_noise=label_noise,
        date=date,
        family=family,
        published=published,
        model_info=model_info,
        content=content,
        label=label,
        position=position,
        options=options,
        metadata=metadata,
        card=card,
        subset_size=subset_size,
        confidence=common["confidence"],
        seed=common["seed"],
    )
    return run_lint(table, lint_options, common)
