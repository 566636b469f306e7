"""The `certify` verb."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, TableInput
from suffice._core._verb import Question, verb
from suffice.completeness import _options as options

if TYPE_CHECKING:
    from suffice.completeness._certify.result import CertifyResult

_RULE = option_types.choice(
    "The unanimous rule is the paper's. It carries no guarantee, and alone takes --window, --neighbors and "
    "--min-support.",
    "guaranteed",
    "unanimous",
)


@verb(
    Question.COMPLETENESS,
    example="suffice certify tox21.csv --evidence 'NR-*' --action SR-p53 --risk 0.02 -o certificate.json",
    main=("miss", "precision", "by", "cluster"),
)
def certify(
    table: TableInput,
    *,
    evidence: options.EvidenceOrAll = None,
    action: options.ActionOrLabels,
    risk: options.Risk = None,
    false_rate: options.FalseRate = None,
    miss: options.Miss = None,
    precision: options.Precision = None,
    by: options.By = None,
    cluster: options.Cluster = None,
    id: Id = None,
    missing: options.Missing = "keep",
    discrete: options.Discrete = None,
    continuous: options.Continuous = None,
    rule: Annotated[Literal["guaranteed", "unanimous"], _RULE] = "guaranteed",
    bins: options.Bins = None,
    window: options.Window = None,
    neighbors: options.Neighbors = None,
    min_support: options.MinSupport = 1,
    engine: options.Engine = None,
    master: options.Master = None,
    sample_rows: options.SampleRows = None,
    output: Annotated[PathLike | None, option_types.output("Write the certificate, for `decide`, as JSON.")] = None,
    **common: Unpack[Common],
) -> "CertifyResult":
    """Learn which new candidates can be decided now, with a guaranteed error rate.

    Learns a rule from labelled rows and tests it on others. The rule decides the candidates that it can,
    and sends the rest to be measured. Limits combine; with none, --risk is 0.05. If no rule passes, the
    result says whether labels or evidence are lacking.

    In Python, `certify(X, action=y)` takes arrays. The columns of `X` are called x0, x1 and so on.

    Returns
    -------
    CertifyResult
        `status`, the `guarantee` in words and the `decided_fraction`; without a guarantee, the `reason` and
        `labels_needed`. Give it to `decide`, or `save` it as a certificate.

    Examples
    --------
    >>> import suffice
    >>> import polars as pl
    >>> labelled = pl.DataFrame({"assay": ["low", "high", "mid", "mid"] * 200, "toxic": [0, 1, 0, 1] * 200})
    >>> certificate = suffice.certify(labelled, evidence="assay", action="toxic", risk=0.05)
    >>> certificate.status, round(certificate.decided_fraction, 1)
    ('guaranteed', 0.5)
    """
    from suffice.completeness._arrays import with_labels
    from suffice.completeness._candidates import CandidateColumns
    from suffice.completeness._certify.run import CertifyOptions, certify_guaranteed, certify_unanimous
    from suffice.completeness._groups import load_grouped
    from suffice.completeness._resolution import ResolutionOptions
    from suffice.completeness._risks import AskedLimits
    from suffice.completeness._sample import open_or_sample

    limits = AskedLimits.given(
        risk=risk, false_rate=false_rate, miss=miss, precision=precision, confidence=common["confidence"]
    )
    if rule == "unanimous" and (limits or by):
        raise InputError("The unanimous rule carries no guarantee. Leave out --rule, or the limits and --by.")
    table, evidence, action = with_labels(table, evidence, action)
    resolution = ResolutionOptions(bins=bins, window=window, neighbors=neighbors)
    columns = CandidateColumns(
        evidence=evidence,
        action=action,
        missing=missing,
        truth=None,
        discrete=discrete,
        continuous=resolution.continuous(continuous),
        expects_continuous=bool(resolution),
        cluster=cluster,
    )
    needed = replace(columns, evidence=[*evidence, *(by or ())])
    rows = open_or_sample(table, needed, id=id, engine=engine, master=master, rows=sample_rows, seed=common["seed"])
    candidates, grouping = load_grouped(rows, columns, by)
    run = certify_unanimous if rule == "unanimous" else certify_guaranteed
    return run(
        candidates,
        CertifyOptions(limits=limits, resolution=resolution, min_support=min_support, seed=common["seed"], by=grouping),
    )
