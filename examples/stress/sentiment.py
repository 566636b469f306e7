"""Sentiment: mistype and garble sentences for DistilBERT, then ask whether clean results tell which are robust.

Give a CSV file with the columns `text` and `sentiment` (positive or negative), or VADER's source release, which
`make examples-deep` downloads. That has sentences from product reviews (Hu and Liu 2004), each rated by 20 people
(Hutto and Gilbert 2014). The model was trained on film reviews, so it has seen none of them.
"""

import sys
import tarfile

import polars as pl
from transformers import pipeline

import suffice

RATINGS = "vaderSentiment-3.3.2/additional_resources/hutto_ICWSM_2014.tar.gz"
REVIEWS = "hutto_ICWSM_2014/amazonReviewSnippets_GroundTruth.txt"
COLUMNS = {"id": pl.String, "rating": pl.Float64, "text": pl.String}


def load_model():
    return pipeline("text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english")


def vader_reviews(path, rows=100):
    """One sentence from each review, since those of one review are alike. Ratings run from -4 to 4."""
    with tarfile.open(path) as release, tarfile.open(fileobj=release.extractfile(RATINGS)) as ratings:
        lines = ratings.extractfile(REVIEWS).read()
    table = pl.read_csv(lines, has_header=False, schema=COLUMNS, separator="\t", quote_char=None)
    table = table.filter(pl.col("rating").abs() >= 1).sample(fraction=1, shuffle=True, seed=0)
    table = table.filter(pl.col("id").str.extract(r"^(\d+)_").is_first_distinct()).head(rows)
    return table.select("text", sentiment=(pl.col("rating") > 0).replace_strict({True: "positive", False: "negative"}))


def example(model, table):
    stressed = suffice.stress(model, table, target="sentiment", features="text")
    return stressed, suffice.audit(stressed.outcomes, evidence="correct,confidence", action="robust", bins=4)


if __name__ == "__main__":
    path = sys.argv[1]
    print(*example(load_model(), vader_reviews(path) if path.endswith(".tar.gz") else path), sep="\n")
