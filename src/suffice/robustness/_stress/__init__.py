"""The `stress` verb."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack, cast

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._base._finding_codes import BROKEN_ASSUMPTIONS
from suffice._base._workers import Workers
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, Jobs, Names, Scheduler, TableInput
from suffice._core._verb import Question, verb
from suffice.robustness import _options as options

if TYPE_CHECKING:
    from suffice._base._source import Source
    from suffice.robustness._stress.result import StressResult


@verb(
    Question.ROBUSTNESS,
    example="suffice stress model.joblib test.csv --target y --html stress.html",
    main=("perturbations", "metric", "max_drop", "features", "budget", "output"),
)
def stress(
    model: options.Model,
    table: TableInput,
    *,
    target: options.OptionalTarget = None,
    perturbations: Annotated[
        Any,
        options.entries(
            "Names or families from the catalogue, name=SEVERITY, chains such as gaussian+mcar, or your own "
            "functions. Default: all that apply."
        ),
    ] = None,
    severities: options.Severities = None,
    metric: options.Metrics = None,
    scorer: Annotated[
        Any,
        replace(
            option_types.code("For generated answers: a function of (target, answer) that gives a score from 0 to 1."),
            metavar="FUNCTION",
        ),
    ] = None,
    max_drop: Annotated[
        float | None,
        option_types.amount("A metric that worsens by more counts as broken. Default: 0.05, or a quarter of a loss."),
    ] = None,
    threshold: options.Threshold = None,
    miss_cost: options.MissCost = None,
    within: Annotated[
        float | None,
        option_types.amount(
            "For a regressor, the largest acceptable error. Default: that which 95% of clean rows meet."
        ),
    ] = None,
    positive: options.Positive = None,
    features: options.Features = None,
    columns: options.Columns = None,
    continuous: options.Continuous = None,
    discrete: options.Discrete = None,
    sentences: Annotated[
        Names | None, option_types.columns("Columns to treat as running text, however few words they have.")
    ] = None,
    choices: Annotated[
        Names | None, option_types.columns("For multiple choice, the columns that hold the options, in order.")
    ] = None,
    image_shape: Annotated[
        str | None,
        option_types.text("Each row is an image of this shape, such as 8x8. Image files are scaled to it.", "SHAPE"),
    ] = None,
    channels: Annotated[
        Literal["first", "last"] | None,
        option_types.choice(
            "Where an array of images has its channels. Default: as its shape suggests.", "first", "last"
        ),
    ] = None,
    id: Id = None,
    time: options.Time = None,
    site: options.Site = None,
    cluster: Annotated[
        Names | None, option_types.columns("The column that groups related rows, such as a patient.")
    ] = None,
    domains: Annotated[
        Any, option_types.table("Tables from other domains, with the same columns, to compare with.")
    ] = None,
    batch: Annotated[int, option_types.whole("How many rows a drift check sees at once.", 10)] = 500,
    skip: Annotated[
        Names | None,
        option_types.texts("Diagnoses to leave out: columns, slices, flips, stages, quality, or all.", "PART"),
    ] = None,
    tiers: Annotated[
        bool, option_types.flag("Screen on few rows, and use more only where the answer is still open.")
    ] = False,
    budget: Annotated[
        int | None, option_types.whole("Send each model at most this many rows, and none twice. 0 only counts them.")
    ] = None,
    export: Annotated[
        PathLike | None,
        option_types.output("Write the rows for a model that runs elsewhere, and ask none. Give `none` as the model."),
    ] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    resume: Annotated[
        PathLike | None, option_types.output("Keep finished work here, and take up what an earlier run left.", "FOLDER")
    ] = None,
    timing: Annotated[
        bool, option_types.flag("Also report latency and throughput, which differ from run to run.")
    ] = False,
    frame: options.Frame = None,
    output: Annotated[PathLike | None, option_types.output("Write each example's outcomes.")] = None,
    **common: Unpack[Common],
) -> "StressResult":
    """Show how a model degrades under noise, missing data and shift, and where it breaks.

    Give rows that the model was not trained on: a table, text, or a folder of images.
    A row on which it raises or returns NaN counts as a failure, and is
    never dropped. The table of outcomes is one that `audit` and `complete` can read.

    Returns
    -------
    StressResult
        `curves` has each metric at each severity, with its interval. `breaking_points` says where each perturbation
        breaks the model, and `status` whether any does. The table `outcomes` has a row for each example.

    Examples
    --------
    >>> import suffice
    >>> table = {"x": [n / 400 for n in range(400)], "y": [int(n >= 200) for n in range(400)]}
    >>> def model(rows):
    ...     return [int(x >= 0.5) for x in rows["x"]]
    >>> result = suffice.stress(model, table, target="y", perturbations="bias", severities=[0.02, 1], skip="all")
    >>> result.accuracy, result.status, result.breaking_points[0].broken_at
    (1.0, 'broken', 1.0)
    """
    from suffice.robustness._columns import DatasetColumns
    from suffice.robustness._context import set_up
    from suffice.robustness._dataset import load_dataset
    from suffice.robustness._start import Sending
    from suffice.robustness._stress.plan import Plan, export_rows
    from suffice.robustness._stress.run import StressOptions, run_stress, skipped_parts

    skipped = skipped_parts(skip)
    plan = Plan(
        perturbations=perturbations,
        severities=severities,
        tries_columns="columns" not in skipped,
        budget=budget,
        seed=common["seed"],
    )
    stress_options = StressOptions(
        plan=plan,
        scorer=scorer,
        within=within,
        batch=batch,
        skipped=skipped,
        tiers=tiers,
        workers=Workers(jobs, scheduler),
        resume=resume,
        require=common["require"],
        accept=BROKEN_ASSUMPTIONS.intersection(common["accept"] or ()),
        domains=domains,
    )
    roles = DatasetColumns(
        target=target,
        features=features,
        columns=columns,
        continuous=continuous,
        discrete=discrete,
        id=id,
        time=time,
        site=site,
        cluster=cluster,
        positive=positive,
        sentences=sentences,
        choices=choices,
        image_shape=image_shape,
        channels=channels,
        is_generated=scorer is not None,
        frame=frame,
    )
    if export is not None:
        if model != "none" or domains is not None or output is not None:
            raise InputError("--export asks no model. Give `none` as the model, and no --domains or -o.")
        return export_rows(plan, load_dataset(cast("Source", table), roles), Path(export), raw=common["raw"])
    # The verb has by now turned each option into its one checked form.
    context = set_up(
        model,
        table,
        roles,
        metric=cast("Sequence[str] | None", metric),
        threshold=threshold,
        miss_cost=cast("Mapping[str, float] | None", miss_cost),
        max_drop=max_drop,
        scorer=scorer,
        sending=Sending(budget, plan.within_budget),
        confidence=common["confidence"],
        seed=common["seed"],
    )
    return run_stress(context, stress_options)
