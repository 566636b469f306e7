"""The `shortlist` verb."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id
from suffice._core._verb import Question, verb
from suffice.completeness import _options as options

if TYPE_CHECKING:
    from suffice.completeness._shortlist.result import ShortlistResult


def _as_label(value: Any) -> str:
    if not isinstance(value, str | int | float) and getattr(value, "ndim", None) != 0:
        raise TypeError
    return str(value)


_LABELLED = option_types.table("A random sample of candidates, with their evidence and measured action.")
_BATCH = option_types.table("The candidates to choose from, with the same evidence.")
_HIT = option_types.OptionType(
    "The action that makes a candidate a hit. By default 1, true or yes.",
    "one of the action's values",
    _as_label,
    {"type": ["string", "number", "boolean"]},
    "VALUE",
)
_FDR = option_types.fraction("The false discovery rate: on average, at most this share of the list are not hits.")


@verb(
    Question.COMPLETENESS,
    example="suffice shortlist labelled.csv batch.csv --evidence score --action active --hit 1 --fdr 0.2 -o list.csv",
)
def shortlist(
    labelled: Annotated[Any, _LABELLED],
    batch: Annotated[Any, _BATCH],
    *,
    evidence: options.EvidenceOrAll = None,
    action: options.ActionOrLabels,
    hit: Annotated[str | float | None, _HIT] = None,
    fdr: Annotated[float, _FDR] = 0.2,
    id: Id = None,
    discrete: options.Discrete = None,
    continuous: options.Continuous = None,
    output: Annotated[PathLike | None, option_types.output("Write the batch with selected, rank and p_value.")] = None,
    **common: Unpack[Common],
) -> "ShortlistResult":
    """List the candidates of a batch that are worth buying, with a bounded share of false ones.

    The labelled rows and the batch must come from one population; it warns if they look unlike. The rate holds
    on average over lists, so a single list can exceed it. For an empty list, it says what would fill it.

    Returns
    -------
    ShortlistResult
        How many are `listed`, the `guarantee` in words, and as `table` the batch in order, with `selected`,
        `rank` and `p_value`.

    Examples
    --------
    >>> import suffice
    >>> labelled = {"score": list(range(200)), "active": [0] * 150 + [1] * 50}
    >>> result = suffice.shortlist(labelled, {"score": [20.5, 190.5, 170.5]}, evidence="score", action="active")
    >>> result.table["selected"].to_list(), result.table["rank"].to_list()
    ([False, True, True], [3, 1, 2])
    """
    from suffice.completeness._arrays import with_labels
    from suffice.completeness._candidates import CandidateColumns, load_candidates
    from suffice.completeness._sample import open_or_sample
    from suffice.completeness._shortlist.run import run_shortlist
    from suffice.tables._open import open_batch

    source, names, column = with_labels(labelled, evidence, action)
    columns = CandidateColumns(evidence=names, action=column, discrete=discrete, continuous=continuous)
    known = open_or_sample(source, columns, id=id, engine=None, master=None, rows=None, seed=common["seed"])
    candidates = load_candidates(known, columns)
    new = open_batch(batch, id, [column.name for column in candidates.evidence])
    return run_shortlist(candidates, new, hit, fdr, common["seed"])
