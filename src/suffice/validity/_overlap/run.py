"""From items and a corpus to the result of `overlap`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize
from suffice._base._row_counts import RowCounts
from suffice.validity._overlap.compare import CleanComparison, check_metric, compare
from suffice.validity._overlap.corpus import Corpus
from suffice.validity._overlap.index import UNSPACED, Index, item_matches
from suffice.validity._overlap.items import Items
from suffice.validity._overlap.result import OverlapResult, Scanned

_FEW_WORDS = 5


@dataclass(frozen=True, kw_only=True)
class OverlapOptions:
    ngram: int
    min_share: float
    boilerplate: int
    confidence: float

    def __post_init__(self) -> None:
        if self.min_share > 1:
            raise InputError("--min-share must be a fraction from 0 to 1, such as 0.7.")


def run_overlap(items: Items, corpus: Corpus, options: OverlapOptions) -> OverlapResult:
    if items.scores is not None:
        check_metric(items.scores)
    index = Index(items.texts, options.ngram)
    has_words = index.lengths > 0
    if not has_words.any():
        raise InputError(f"{items.account['source']} has no words in --content. Name the columns with the items' text.")
    index.scan(corpus.pieces())
    if not index.corpus_words:
        raise InputError("The corpus has no text, so every item would pass for clean. Check --corpus and --field.")
    is_flagged = pl.when(pl.col("words") > 0).then((pl.col("matched") > 0) & (pl.col("share") >= options.min_share))
    table = item_matches(index, options.boilerplate).select(
        items.ids.alias("item"), is_flagged.alias("overlapping"), pl.all()
    )
    flagged = table["overlapping"].fill_null(False).to_numpy()
    found = CleanComparison()
    if items.scores is not None and items.places is not None:
        checked = (items.places >= 0) & has_words[items.places]
        found = compare(items.scores, checked, flagged[items.places], options.confidence)
    total, overlapping, wordless = int(has_words.sum()), int(flagged.sum()), int(items.row_counts[~has_words].sum())
    boilerplate_only = table.filter(pl.col("matched") == 0, pl.col("boilerplate_matched") > 0).height
    tables = {"items": table}
    if found.models:
        tables["models"] = pl.json_normalize(
            [asdict(model) for model in found.models], separator="_", infer_schema_length=None
        )
    gate_blockers: dict[tuple[str | int, ...], str] = {}
    if found.gate_blocker:
        gate_blockers = dict.fromkeys([("models",), ("ranking",), ("favoured",)], found.gate_blocker)
    if gaps := [gap for gap in corpus.gaps() if gap.code in ("corpus-encoding", "corpus-files-skipped")]:
        gate_blockers[()] = gaps[0].message
    if wordless:
        gate_blockers[()] = "Some items have no words, so they were not checked. Leave them out with --where."
    if corpus.empty > corpus.documents:
        gate_blockers[()] = "Most documents of the corpus had no text. Check --field."
    return OverlapResult(
        verdict=_verdict(total, overlapping, boilerplate_only, options, found),
        findings=(
            *items.account["findings"],
            *corpus.gaps(),
            *_cautions(items, table, boilerplate_only, options),
            *found.findings,
        ),
        used=items.account["used"] - wordless,
        dropped_reasons=RowCounts(items.account["dropped"], {"no words": wordless}),
        items=total,
        overlapping=overlapping,
        overlapping_fraction=overlapping / total,
        clean=total - overlapping,
        boilerplate_only=boilerplate_only,
        corpus=Scanned(
            files=len(corpus.files), documents=corpus.documents, words=index.corpus_words, characters=corpus.characters
        ),
        models=tuple(found.models),
        favoured=found.favoured,
        ranking=found.ranking,
        _source=items.account["source"],
        _tables=tables,
        _intervals=found.intervals,
        _confidence_sets=found.confidence_sets,
        _gate_blockers=gate_blockers,
    )


def _cautions(items: Items, table: pl.DataFrame, boilerplate_only: int, options: OverlapOptions) -> Iterator[Finding]:
    if boilerplate_only:
        message = (
            f"Counted as clean: {pluralize(boilerplate_only, 'item')} whose only matches are in text that over "
            f"{options.boilerplate:,} items share. If that is a passage and no template, give --boilerplate 0."
        )
        yield Finding("boilerplate", message, "warning", {"items": boilerplate_only})
    if short := table.filter("overlapping", pl.col("words") < _FEW_WORDS)["item"].to_list():
        message = f"Flagged with under {_FEW_WORDS} words, which can match by chance: {pluralize(len(short), 'item')}."
        yield Finding("short-items", message, "warning", {"items": len(short)}, tuple(short[:3]))
    if unspaced := sum(bool(UNSPACED.search(text)) for text in items.texts):
        message = (
            f"Chinese, Japanese, Thai, Lao, Khmer or Burmese script is in {pluralize(unspaced, 'item')}. Each such "
            "character counts as a word, so matches come more easily: consider a larger --ngram."
        )
        yield Finding("unspaced-script", message, "warning", {"items": unspaced})


def _verdict(
    total: int, overlapping: int, boilerplate_only: int, options: OverlapOptions, found: CleanComparison
) -> str:
    if not overlapping:
        extent = f" in {percent(options.min_share)} of its words" if options.min_share else ""
        apart = ", apart from text that many items share" if boilerplate_only else ""
        return f"No item of {total:,} overlaps this corpus{extent}{apart}; paraphrases would not show."
    opening = f"The corpus overlaps {overlapping:,} of {pluralize(total, 'item')} ({percent(overlapping / total)})"
    if not found.models:
        return f"{opening}."
    if found.favoured is None:
        return f"{opening}, which leaves no clean item to score."
    highs = [model.inflation.high for model in found.models if model.inflation.high is not None]
    effect = "there are too few to say whether they raise scores"
    if found.favoured:
        effect = f"scores are better on those for {found.favoured:,} of {pluralize(len(found.models), 'model')}"
    elif len(highs) == len(found.models):
        effect = "no model is shown to gain" + (f", though one may by up to {max(highs):.3g}" if max(highs) > 0 else "")
    if (ranking := found.ranking) is None:
        return f"{opening}; {effect}."
    order = (
        "changes" if ranking.settled_reversals else "changes, perhaps by chance" if ranking.changes else "is the same"
    )
    return f"{opening}; {effect}, and on clean items the ranking {order}."
