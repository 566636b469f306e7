"""The `judge` verb."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, Names, TableInput
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.validity._judge.result import JudgeResult


def _as_scale(value: Any) -> tuple[float, float]:
    lowest, highest = map(float, value.split(",") if isinstance(value, str) else value)
    if not 0 < highest - lowest < math.inf:
        raise ValueError
    return lowest, highest


_SCALE = option_types.OptionType(
    "The lowest and highest score that people can give. Default: inferred, for whole scores up to 10.",
    "two numbers in rising order, such as 1,5",
    _as_scale,
    {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}]},
    "LOW,HIGH",
)


@verb(
    Question.VALIDITY,
    example="suffice judge answers.csv --judge llm_score --human human_score --model system",
    main=("cluster", "scale"),
)
def judge(
    table: TableInput,
    *,
    judge: Annotated[
        Names, option_types.columns("The judge's score: a number, yes or no, or model_a, model_b or tie.")
    ],
    human: Annotated[
        Names, option_types.columns("The human score, empty where unlabelled. Several columns are averaged.")
    ],
    model: Annotated[Names | None, option_types.columns("The column, or columns, that name the model.")] = None,
    item: Annotated[Names | None, option_types.columns("The column, or columns, that name the test item.")] = None,
    models: Annotated[Names | None, option_types.columns("The names of the models to keep.")] = None,
    battle: Annotated[
        Names | None, option_types.columns("For battles: the two sides. Default: model_a,model_b.")
    ] = None,
    length: Annotated[
        Names | None, option_types.columns("The answer's length, or for battles the lengths of the two sides.")
    ] = None,
    scale: Annotated[tuple[float, float] | str | None, _SCALE] = None,
    width: Annotated[
        float | None,
        option_types.amount("The wanted width of the interval, from low to high. Default: half the present one."),
    ] = None,
    cluster: Annotated[
        Names | None, option_types.columns("The column that groups related items, such as a prompt.")
    ] = None,
    where: Annotated[str | None, option_types.text("Keep only the rows for which this holds.", "EXPRESSION")] = None,
    id: Id = None,
    output: Annotated[PathLike | None, option_types.output("Write the estimates as a table.")] = None,
    **common: Unpack[Common],
) -> "JudgeResult":
    """Correct an LLM judge's scores with a few human labels, and say how many labels the judge is worth.

    The estimate is the mean score that people would give. It holds however biased the judge is, provided that the
    labelled rows were drawn at random.

    Returns
    -------
    JudgeResult
        `estimate`, `low` and `high` are the corrected mean and its interval, and `effective_labels` is how many human
        labels alone would be as precise. `bias` is the judge's; `models` and `pairs` compare models.

    Examples
    --------
    >>> import suffice
    >>> person = [[1, 1, 0, 0, 0][row % 5] if row % 3 == 0 else None for row in range(600)]
    >>> result = suffice.judge({"llm": [1, 1, 1, 0, 0] * 120, "person": person}, judge="llm", human="person")
    >>> round(result.judge_mean, 2), round(result.estimate, 2)
    (0.6, 0.4)
    """
    from suffice.validity._judge.run import run_judge
    from suffice.validity._judge.scores import JudgeColumns, read_scores

    roles = JudgeColumns(
        judge=judge,
        human=human,
        model=model,
        item=item,
        models=models,
        battle=battle,
        length=length,
        scale=None if scale is None else _as_scale(scale),
        cluster=cluster,
        where=where,
        id=id,
    )
    return run_judge(read_scores(table, roles), width=width, confidence=common["confidence"])
