"""The `certify` verb."""

from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, TableInput
from suffice._core._verb import Question, verb
from suffice.completeness import _options as options
from suffice.completeness._remote.options import Engine, Master, SampleRows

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
)
def certify(
    table: TableInput,
    *,
    evidence: options.Evidence,
    action: options.Action,
    risk: options.Risk = None,
    false_rate: options.FalseRate = None,
    miss: options.Miss = None,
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
    engine: Engine = None,
    master: Master = None,
    sample_rows: SampleRows = None,
    output: Annotated[PathLike | None, option_types.output("Write the certificate, for `decide`, as JSON.")] = None,
    **common: Unpack[Common],
) -> "CertifyResult":
    """Learn which new candidates can be decided now, with a guaranteed error rate.

    Learns a rule from labelled rows and tests it on others. The rule decides the candidates that it can,
    and sends the rest to be measured. Limits combine; with none, --risk is 0.05. If no rule passes, the
    result says whether labels or evidence are lacking.
    """
    if rule == "unanimous" and (risk or false_rate or miss):
        raise InputError(
            "The unanimous rule carries no guarantee. Leave out --rule, or --risk, --false-rate and --miss."
        )

    from suffice.completeness._candidates import CandidateColumns, load_candidates
    from suffice.completeness._certify import run
    from suffice.completeness._remote.sample import open_or_sample
    from suffice.completeness._resolution import ResolutionOptions

    asked = ResolutionOptions(bins, window, neighbors)
    roles = CandidateColumns(
        evidence, action, missing, None, discrete, asked.continuous(continuous), bool(asked), cluster
    )
    rows = open_or_sample(table, roles, id=id, engine=engine, master=master, rows=sample_rows, seed=common["seed"])
    candidates = load_candidates(rows, roles)
    if rule == "unanimous":
        return run.certify_unanimous(candidates, asked, min_support, common["seed"])
    result = run.certify_guaranteed(candidates, risk, false_rate, miss, common["confidence"], common["seed"], bins)
    if window is None and neighbors is None and min_support == 1:
        return result
    message = (
        "--window, --neighbors and --min-support belong to --rule unanimous. The guaranteed rule does without them."
    )
    return result._replace(findings=(*result.findings, Finding("options-unused", message, "warning")))
