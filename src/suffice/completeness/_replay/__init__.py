"""The `replay` verb."""

from typing import TYPE_CHECKING, Unpack

from suffice._base._workers import Workers
from suffice._core._options import Common, Id, Jobs, Scheduler, TableInput
from suffice._core._verb import Question, verb
from suffice.completeness import _options as options

if TYPE_CHECKING:
    from suffice.completeness._replay.result import ReplayResult


@verb(
    Question.COMPLETENESS,
    example="suffice replay tox21.csv --evidence 'NR-*' --action SR-p53 --risk 0.02",
    main=("splits", "acquire_cost", "error_cost", "cluster"),
)
def replay(
    table: TableInput,
    *,
    evidence: options.Evidence,
    action: options.Action,
    splits: options.Splits = 30,
    risk: options.Risk = None,
    false_rate: options.FalseRate = None,
    miss: options.Miss = None,
    precision: options.Precision = None,
    by: options.By = None,
    cluster: options.Cluster = None,
    acquire_cost: options.AcquireCost = None,
    error_cost: options.ErrorCost = None,
    id: Id = None,
    bins: options.Bins = None,
    window: options.Window = None,
    neighbors: options.Neighbors = None,
    min_support: options.MinSupport = 1,
    missing: options.Missing = "keep",
    discrete: options.Discrete = None,
    continuous: options.Continuous = None,
    each: options.Each = False,
    truth: options.Truth = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    **common: Unpack[Common],
) -> "ReplayResult":
    """Compare ways of deciding on held-out rows: by majority, by unanimity, or with a guarantee.

    Each split learns on half of the rows and is scored on the other half. Beside each policy stands what
    measuring as many candidates at random would give. The guaranteed policy runs if a limit is given.

    Returns
    -------
    ReplayResult
        `policies` maps 'majority', 'unanimous' and 'guaranteed' to their mean `decided_fraction`, `false_rate`
        and `error_among_decided`. With `each`, also `models` and `selection`.

    Examples
    --------
    >>> import suffice
    >>> import polars as pl
    >>> labelled = pl.DataFrame({"assay": ["low", "high", "mid", "mid"] * 200, "toxic": [0, 1, 0, 1] * 200})
    >>> policy = suffice.replay(labelled, evidence="assay", action="toxic").policies["unanimous"]
    >>> round(policy.decided_fraction, 1), policy.false_rate
    (0.5, 0.0)
    """
    from suffice.completeness._candidates import CandidateColumns
    from suffice.completeness._groups import load_grouped
    from suffice.completeness._replay.run import ReplayOptions, run_replay
    from suffice.completeness._resolution import ResolutionOptions
    from suffice.completeness._risks import AskedLimits
    from suffice.tables._open import open_table

    resolution = ResolutionOptions(bins=bins, window=window, neighbors=neighbors)
    columns = CandidateColumns(
        evidence=evidence,
        action=action,
        missing=missing,
        truth=truth,
        discrete=discrete,
        continuous=resolution.continuous(continuous),
        expects_continuous=bool(resolution),
        cluster=cluster,
    )
    candidates, grouping = load_grouped(open_table(table, id=id), columns, by)
    asked = ReplayOptions(
        resolution=resolution,
        min_support=min_support,
        limits=AskedLimits.given(
            risk=risk, false_rate=false_rate, miss=miss, precision=precision, confidence=common["confidence"]
        ),
        splits=splits,
        seed=common["seed"],
        prices=options.DecisionPrices.given(acquire_cost, error_cost),
        each=each,
        by=grouping,
        workers=Workers(jobs, scheduler),
    )
    return run_replay(candidates, asked)
