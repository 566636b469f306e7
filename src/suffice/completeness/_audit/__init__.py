"""The `audit` verb."""

from typing import TYPE_CHECKING, Annotated, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, TableInput
from suffice._core._verb import Question, verb
from suffice.completeness import _options as options

if TYPE_CHECKING:
    from suffice.completeness._audit.result import AuditResult


@verb(
    Question.COMPLETENESS,
    example="suffice audit tox21.csv --evidence 'NR-*' --action SR-p53 --html tox21.html",
    main=("id", "bins", "window"),
)
def audit(
    table: TableInput,
    *,
    evidence: options.Evidence,
    action: options.Action,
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
    engine: options.Engine = None,
    master: options.Master = None,
    output: Annotated[PathLike | None, option_types.output("Write each candidate's status as a table.")] = None,
    **common: Unpack[Common],
) -> "AuditResult":
    """Find out for which candidates the evidence determines the action.

    Candidates with the same evidence form a fiber. If they all need the same action they are certified;
    if not, no rule that sees only this evidence can get them all right. The answer is exact for the rows
    given, and says nothing about new candidates.

    Returns
    -------
    AuditResult
        `certified_fraction` and `ambiguous_fraction` divide the candidates; `certified_by_chance` is the count
        expected with shuffled actions. `witnesses` are pairs with the same evidence and different actions, and
        `table` has each candidate's status. With `each`, the figures stand in `models`.

    Examples
    --------
    >>> import suffice
    >>> assays = {"screen": ["hit", "hit", "miss", "miss", "miss"], "toxic": [1, 0, 0, 0, 0]}
    >>> result = suffice.audit(assays, evidence="screen", action="toxic")
    >>> result.certified_fraction, result.witnesses[0].ids
    (0.6, ('2', '1'))
    """
    from suffice.completeness._audit.evidence import AuditOptions
    from suffice.completeness._audit.run import run_audit
    from suffice.completeness._candidates import CandidateColumns, load_candidates
    from suffice.completeness._resolution import ResolutionOptions
    from suffice.tables._engines.remote import open_remote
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
    )
    if remote := open_remote(table, engine, master, id):
        from suffice.completeness._audit.remote import count_remotely

        remote.refuse(
            {"--window": window, "--neighbors": neighbors, "--each": each, "-o (a row for each candidate)": output}
        )
        candidates = count_remotely(remote, columns, bins)
    else:
        candidates = load_candidates(open_table(table, id=id), columns)
    return run_audit(candidates, AuditOptions(resolution=resolution, min_support=min_support, each=each))
