"""The `overlap` verb."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Names
from suffice._core._result_options import WithResults
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.validity._overlap.result import OverlapResult

_ENDING = re.compile(r"\.(txt|md|jsonl?|ndjson|parquet|gz|zstd?|bz2|xz)$", re.IGNORECASE)


def _looks_like_path(text: str) -> bool:
    return len(text) < 1000 and (len(text.split()) < 5 or bool(_ENDING.search(text)) or os.path.lexists(text))


def _paths_or_documents(value: Any) -> Any:
    """A tuple of paths, or an iterator of documents. A mistyped path must never pass for a clean corpus."""
    if isinstance(value, str | os.PathLike):
        return (value,)
    if not isinstance(value, Iterable) or isinstance(value, bytes | Mapping) or hasattr(value, "columns"):
        raise TypeError
    if isinstance(value, list | tuple) and all(
        isinstance(entry, os.PathLike) or (isinstance(entry, str) and _looks_like_path(entry)) for entry in value
    ):
        return tuple(value)
    return iter(value)


_CORPUS = replace(
    option_types.texts(
        "The training text: text, JSON Lines or Parquet files, folders or globs; in Python, also strings."
    ),
    expects="paths, or an iterable of strings",
    convert=_paths_or_documents,
    metavar="PATH",
    role="input",
)


@verb(
    Question.VALIDITY,
    example="suffice overlap items.csv --content question --corpus 'train/*.jsonl.gz'",
    main=("models", "ngram"),
)
def overlap(
    table: Annotated[Any, option_types.table("The test items, with their text and perhaps models' scores.")],
    *,
    content: Annotated[
        Names, option_types.columns("The columns with an item's text. Several are joined in this order.")
    ],
    corpus: Annotated[Any, _CORPUS],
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

    The corpus is streamed. Case, punctuation and Unicode forms are ignored, but sums with other operators differ.
    Items shorter than an n-gram are matched whole. With --models, --score or --results, each model's score on
    clean items stands beside that on all.

    Returns
    -------
    OverlapResult
        `overlapping` and `clean` count the items, and `table` has each item's matches. With scores, `models` has
        each model's score on `all` and on `clean` items, and `ranking` says whether their order changes.

    Examples
    --------
    >>> import suffice
    >>> items = {"question": ["Which river flows through Prague?", "How many legs has a spider?"]}
    >>> documents = ["Quiz night! Which river flows through Prague? The Vltava."]
    >>> suffice.overlap(items, content="question", corpus=iter(documents)).overlapping
    1
    """
    from suffice.tables._results.options import Layout
    from suffice.validity._overlap.corpus import Corpus
    from suffice.validity._overlap.items import read_items
    from suffice.validity._overlap.run import OverlapOptions, run_overlap

    options = OverlapOptions(ngram=ngram, min_share=min_share, boilerplate=boilerplate, confidence=common["confidence"])
    items = read_items(table, content, id, results, Layout.among(common))
    return run_overlap(items, Corpus(corpus, field=field, by_line=lines), options)
