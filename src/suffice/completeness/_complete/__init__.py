"""The `complete` verb."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, Names, TableInput
from suffice._core._verb import Question, verb
from suffice.completeness import _options as options

if TYPE_CHECKING:
    from suffice.completeness._complete.result import CompleteResult


def _as_goal(value: Any) -> float:
    return 1.0 if option_types.as_amount(value) == 1 else option_types.as_fraction(value)


_PROBES = option_types.named_numbers(
    "The further measurements on offer, each with its price for one candidate. A bare name or glob costs 1.",
    example="A=1,B=2.5 or 'SR-*'",
    bare=lambda name: (name, 1.0),
    metavar="COLUMN=PRICE",
)
_POLICY = option_types.choice(
    "How the curve's probes are chosen. By default: exact search of all panels, or greedy search beyond ten probes.",
    *("exact", "response-rank", "uncertainty", "diversity", "benchmark-aligned", "random", "oracle"),
)
_GOAL = replace(
    option_types.fraction("The certified fraction at which the evidence counts as complete."),
    expects="a fraction above 0 and up to 1, such as 0.9",
    convert=_as_goal,
    schema={"type": "number", "exclusiveMinimum": 0, "maximum": 1},
)
_SUPPORT = option_types.whole(
    "A fiber with fewer calibration rows certifies nothing. By default 5 to 20, by table size.", 1
)


@verb(
    Question.COMPLETENESS,
    example="suffice complete tox21.csv --evidence 'NR-*' --action SR-p53 --probes 'SR-ARE=1,SR-MMP=2.5'",
    main=("goal", "acquire_cost", "error_cost", "risk", "cluster", "output"),
)
def complete(
    table: TableInput,
    *,
    evidence: options.Evidence,
    action: options.Action,
    probes: Annotated[Mapping[str, float] | Names, _PROBES],
    policy: Annotated[str | None, _POLICY] = None,
    goal: Annotated[float, _GOAL] = 0.9,
    acquire_cost: options.AcquireCost = None,
    error_cost: options.ErrorCost = None,
    risk: options.Risk = None,
    false_rate: options.FalseRate = None,
    miss: options.Miss = None,
    splits: options.Splits = 20,
    calibration_share: Annotated[float, option_types.fraction("The share of each split that is not held out.")] = 0.5,
    max_probes: Annotated[int, option_types.whole("The most probes in a panel.", 1, 200)] = 10,
    min_support: Annotated[int | None, _SUPPORT] = None,
    bins: options.Bins = None,
    missing: options.Missing = "keep",
    cluster: options.Cluster = None,
    id: Id = None,
    discrete: options.Discrete = None,
    continuous: options.Continuous = None,
    engine: options.Engine = None,
    master: options.Master = None,
    sample_rows: options.SampleRows = None,
    output: Annotated[PathLike | None, option_types.output("Write the adaptive plan, for `decide`, as JSON.")] = None,
    **common: Unpack[Common],
) -> "CompleteResult":
    """Find the cheapest further measurements that make the evidence suffice.

    Gives the certified fraction at each budget for probes, and the budget that reaches the goal. With
    --acquire-cost and --error-cost it also learns a plan that picks each candidate's next probe, or stops.
    Probes are chosen on some rows and scored on others. Only a plan with a limit carries a guarantee.

    Returns
    -------
    CompleteResult
        The `curve` of certified fraction against budget, the `completion_cost` and its `completion_probes`. With
        prices, also `costs` and the `plan`, which `decide` applies.

    Examples
    --------
    >>> import suffice
    >>> import polars as pl
    >>> labelled = pl.DataFrame({"assay": ["low", "high", "mid", "mid"] * 200, "toxic": [0, 1, 0, 1] * 200})
    >>> labelled = labelled.with_columns(retest=pl.Series([0, 0, 1, 2] * 200))
    >>> result = suffice.complete(labelled, evidence="assay", action="toxic", probes={"retest": 2.5})
    >>> result.completion_cost, result.completion_probes
    (2.5, ('retest',))
    """
    from suffice.completeness._candidates import CandidateColumns
    from suffice.completeness._complete.probes import CompleteOptions, load_probes
    from suffice.completeness._complete.result import NO_PLAN
    from suffice.completeness._complete.run import run_complete
    from suffice.completeness._risks import AskedLimits
    from suffice.completeness._sample import open_or_sample

    prices = options.DecisionPrices.given(acquire_cost, error_cost)
    if output is not None and prices is None:
        raise InputError(NO_PLAN)
    limits = AskedLimits.given(risk=risk, false_rate=false_rate, miss=miss, confidence=common["confidence"])
    columns = CandidateColumns(
        evidence=evidence,
        action=action,
        missing=missing,
        truth=None,
        discrete=discrete,
        continuous=continuous,
        expects_continuous=bins is not None,
        cluster=cluster,
    )
    assert isinstance(probes, Mapping)
    rows = open_or_sample(
        table, columns, id=id, engine=engine, master=master, rows=sample_rows, seed=common["seed"], probes=list(probes)
    )
    probe_set = load_probes(rows, columns, probes, keep_empty_probes=prices is not None and bool(limits))
    asked = CompleteOptions(
        policy=policy,
        goal=goal,
        prices=prices,
        limits=limits.resolve(probe_set.rows.actions),
        splits=splits,
        calibration_share=calibration_share,
        max_probes=max_probes,
        min_support=min_support,
        bins=bins,
        seed=common["seed"],
    )
    return run_complete(probe_set, asked)
