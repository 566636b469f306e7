"""The `lifecycle` verb."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack, cast

from suffice._base._errors import InputError, did_you_mean
from suffice._base._files import PathLike
from suffice._base._finding_codes import BROKEN_ASSUMPTIONS
from suffice._core import _option_types as option_types
from suffice._core._options import Id, Jobs, Names, ReadingOptions, Scheduler, TableInput
from suffice._core._verb import Question, verb
from suffice.robustness import _options as options

if TYPE_CHECKING:
    from suffice.robustness._lifecycle.result import LifecycleResult

_MODEL = replace(
    option_types.code(
        "What to retrain: linear, boosting, or an estimator or a function fit(inputs, targets), as a saved file, "
        "module:name or file.py:name. Loading one runs its code."
    ),
    built_in=options.BUILT_IN,
)
_METRIC = replace(
    option_types.text(
        "The loss: accuracy, mae or mse, or scikit-learn's name for one. Default: by the target.", "NAME"
    ),
    schema={"type": "string", "examples": ["accuracy", "mae", "mse"]},
)
_ACCEPT = option_types.texts(
    "For selective labels: the decision that yields one. Or, as for every verb, the code of a broken assumption that "
    "the gate is to waive; a code is not the decision unless the target has such a label. Repeat to give both.",
    "VALUE",
)


class _CommonButAccept(ReadingOptions, total=False):
    """`Common` without `accept`, which is a parameter here. A TypedDict cannot drop a key that it inherits."""

    require: str | None
    confidence: float
    seed: int
    html: PathLike | None
    markdown: PathLike | None
    tables: PathLike | None
    raw: bool


def _as_label_and_waivers(value: Any) -> tuple[str, ...]:
    """Commas separate codes only, since a label may hold one."""
    entries: list[str] = []
    for entry in _ACCEPT.convert(value):
        codes = [code.strip() for code in entry.split(",")]
        entries += codes if BROKEN_ASSUMPTIONS.issuperset(codes) else [entry]
    if len(labels := [entry for entry in dict.fromkeys(entries) if entry not in BROKEN_ASSUMPTIONS]) > 1:
        hint = "".join(did_you_mean(label, BROKEN_ASSUMPTIONS) for label in labels)
        raise InputError(f"--accept takes one decision, but neither {labels[0]!r} nor {labels[1]!r} is a code.{hint}")
    return tuple(dict.fromkeys(entries))


def _name_or_function(help: str) -> option_types.OptionType:
    schema = {"type": ["string", "number"]}
    return option_types.OptionType(help, "a name or a function", lambda value: value, schema, "NAME", runs_code=True)


@verb(
    Question.ROBUSTNESS,
    example="suffice lifecycle linear stream.csv --target y --time date --retrain-cost 50",
    main=("label_cost", "delay", "cadence", "schedule"),
)
def lifecycle(
    model: Annotated[Any, _MODEL],
    table: TableInput,
    *,
    target: options.Target,
    time: options.Time = None,
    schedule: Annotated[
        Any, options.entries("Changes to plant, such as 'sudden concept-shift=0.3 at 0.4' or 'gradual bias=1'.")
    ] = None,
    shuffle: Annotated[
        bool, option_types.flag("Shuffle the rows first, so that only the schedule changes them.")
    ] = False,
    start: Annotated[int | None, option_types.whole("How many rows train the first model. Default: 15%.", 2)] = None,
    period: Annotated[
        int | None, option_types.whole("Rows between two looks at the model. Default: a 60th of the rest.", 1)
    ] = None,
    delay: Annotated[int, option_types.whole("How many rows later a label arrives.")] = 0,
    cadence: Annotated[
        Sequence[int] | int | str | None, options.numbers("Rows between retrainings. Default: 2, 6 and 18 periods.")
    ] = None,
    window: Annotated[
        int | None, option_types.whole("How many recent rows a window holds. Default: --start.", 2)
    ] = None,
    data: Annotated[
        Names | None, option_types.texts("What to retrain on: all, window, reweight. Default: each of them.", "NAME")
    ] = None,
    alarm: Annotated[
        Literal["loss", "inputs"],
        option_types.choice("What an alarm watches. The inputs need no labels.", "loss", "inputs"),
    ] = "loss",
    error_cost: Annotated[
        float, option_types.amount("The price of one wrong decision, or of one unit of error.")
    ] = 1.0,
    label_cost: Annotated[float, option_types.amount("The price of one label.")] = 0.0,
    retrain_cost: Annotated[float, option_types.amount("The price of one retraining.")] = 0.0,
    metric: Annotated[str | None, _METRIC] = None,
    threshold: options.Threshold = None,
    miss_cost: options.MissCost = None,
    positive: options.Positive = None,
    feedback: Annotated[
        Names | None, option_types.texts("Loops to simulate: selective, response, benchmark.", "NAME")
    ] = None,
    accept: Annotated[Names | None, replace(_ACCEPT, convert=_as_label_and_waivers)] = None,
    explore: Annotated[
        float, option_types.share("For selective labels: the share of other cases accepted at random.")
    ] = 0.05,
    response: Annotated[Any, _name_or_function("How the population responds: outcome, gaming or module:name.")] = None,
    strength: Annotated[float | None, option_types.real("How strongly it responds.")] = None,
    rounds: Annotated[int | None, option_types.whole("Rounds of a response or of a dynamic benchmark.", 2, 200)] = None,
    review_below: Annotated[
        float | None, option_types.share("Send cases with less confidence than this to a person.")
    ] = None,
    review_capacity: Annotated[
        float | None, option_types.amount("Cases that people can review for every 100 rows.")
    ] = None,
    review_error: Annotated[float, option_types.share("How often a reviewer is wrong.")] = 0.0,
    review_cost: Annotated[float, option_types.amount("The price of one review.")] = 0.0,
    patience: Annotated[
        int | None, option_types.whole("Rows that a case may wait before it gets the fallback.")
    ] = None,
    fallback: Annotated[
        Any, _name_or_function("The rule of last resort: majority, last, model, a value or a function.")
    ] = None,
    timeout_rate: Annotated[float, option_types.share("The share of predictions that time out.")] = 0.0,
    features: options.Features = None,
    columns: options.Columns = None,
    id: Id = None,
    site: options.Site = None,
    frame: options.Frame = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    output: Annotated[PathLike | None, option_types.output("Write each policy's loss in each period.")] = None,
    **common: Unpack[_CommonButAccept],
) -> "LifecycleResult":
    """Replay a model's life in production, and recommend how to retrain it, or to retire it.

    Policies and naive baselines run side by side on a stream, and no row is scored by a model that was trained on it.
    The recommendation is chosen on the earlier part of the stream, and checked on the later part.

    Returns
    -------
    LifecycleResult
        `recommendation` holds the action, the policy, its saving and whether the later part confirmed it. `policies`
        and `baselines` give each one's loss and cost, and `table` the loss in each period.

    Examples
    --------
    >>> import suffice
    >>> x = [row * 7 % 20 for row in range(600)]
    >>> y = [(value < 10) != (row >= 200) for row, value in enumerate(x)]  # The rule flips at row 200.
    >>> result = suffice.lifecycle("linear", {"x": x, "y": y}, target="y", period=50, cadence=100, data="window")
    >>> result.recommendation.action, result.shock
    ('retrain', 200)
    """
    from suffice._base._workers import Workers
    from suffice.robustness._columns import DatasetColumns
    from suffice.robustness._lifecycle.choice import UnitCosts
    from suffice.robustness._lifecycle.feedback import FeedbackOptions
    from suffice.robustness._lifecycle.run import LifecycleOptions, run_lifecycle
    from suffice.robustness._lifecycle.safety_net import SafetyNetOptions
    from suffice.robustness._lifecycle.stream import StreamOptions

    waivers = [entry for entry in accept or () if entry in BROKEN_ASSUMPTIONS]
    label = next((entry for entry in accept or () if entry not in waivers), None)
    request = LifecycleOptions(
        columns=DatasetColumns(
            target=target,
            features=features,
            columns=columns,
            id=id,
            time=time,
            site=site,
            frame=frame,
            positive=positive,
        ),
        stream=StreamOptions(schedule=schedule, shuffle=shuffle, start=start, period=period, delay=delay),
        cadence=cast(Sequence[float], cadence or ()),
        window=window,
        data=data or (),
        alarm=alarm,
        prices=UnitCosts(error=error_cost, label=label_cost, retraining=retrain_cost),
        metric=metric,
        threshold=threshold,
        miss_cost=cast(Mapping[str, float] | None, miss_cost),
        feedback=FeedbackOptions(
            kinds=feedback or (),
            accept=label,
            waivers=waivers,
            explore=explore,
            response=response,
            strength=strength,
            rounds=rounds,
        ),
        net=SafetyNetOptions(
            review_below=review_below,
            review_capacity=review_capacity,
            review_error=review_error,
            review_cost=review_cost,
            patience=patience,
            fallback=fallback,
            timeout_rate=timeout_rate,
            error_cost=error_cost,
        ),
        workers=Workers(jobs, scheduler),
        confidence=common["confidence"],
        seed=common["seed"],
    )
    return run_lifecycle(model, table, request)
