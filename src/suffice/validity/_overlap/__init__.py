"""The `overlap` verb."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Names
from suffice._core._result_options import WithResults
from suffice._core._verb import Question, verb
from suffice.validity._overlap.corpus_option import CORPUS

if TYPE_CHECKING:
    from suffice.validity._overlap.result import OverlapResult


@verb(Question.VALIDITY, example="suffice overlap items.csv --content question --corpus 'train/*.jsonl.gz'")
def overlap(
    table: Annotated[Any, option_types.table("The test items, with their text and perhaps models' scores.")],
    *,
    content: Annotated[
        Names, option_types.columns("The columns with an item's text. Several are joined in this order.")
    ],
    corpus: Annotated[Any, CORPUS],
    field: Annotated[str, option_types.text("The field with the text, in a JSON or Parquet corpus.", "NAME")] = "text",
    lines: Annotated[
        bool, option_types.flag("Each line of a text file is a document. Default: each file is one.")
    ] = False,
    ngram: Annotated[int, option_types.whole("How many words in a row make a match.", 1, 100)] = 13,
    min_share: Annotated[
        float, option_types.amount("Flag an item only if matches cover this share of its words. Default: any match.")
    ] = 0.0,
    boilerplate: Annotated[
        int, option_types.whole("Ignore n-grams that more than this many different items share. 0 ignores none.")
    ] = 10,
    results: Annotated[Any, option_types.table("Models' scores on each item, if TABLE does not hold them.")] = None,
    id: Annotated[
        Names | None, option_types.columns("The column of TABLE that names the item, if not that of --item.")
    ] = None,
    output: Annotated[PathLike | None, option_types.output("Write each item's overlap.")] = None,
    **common: Unpack[WithResults],
) -> "OverlapResult":
    """Find test items that share word n-grams with a training corpus, and score models without them.

    The corpus is streamed. Case, punctuation and Unicode forms are ignored, and items shorter than an n-gram are
    matched whole. With --models, --score or --results, each model's score on clean items stands beside that on all.
    """
    from suffice.tables._results.request import Layout
    from suffice.validity._overlap.corpus import Corpus
    from suffice.validity._overlap.items import read_items
    from suffice.validity._overlap.run import Rule, run_overlap

    rule = Rule(ngram, min_share, boilerplate)
    items = read_items(table, content, id, results, Layout.among(common))
    return run_overlap(items, Corpus(corpus, field, lines), rule, common["confidence"])
