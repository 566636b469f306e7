"""`stress` on DistilBERT and ResNet-50 against the models' own time, and its memory as images are added."""

import importlib.util
import runpy
from unittest.mock import patch

from measure import ROOT, Row, cost_of, cpu_seconds, skipped

import suffice

REVIEWS = ROOT / "out/data/vaderSentiment-3.3.2.tar.gz"
# The stand-in has ResNet's 1,000 classes, and no memory of its own to hide ours behind.
MEMORY = """
import sys, numpy as np, suffice
def model(images):
    return np.eye(1000)[[int(np.asarray(image)[::8, ::8].mean()) for image in images]]
suffice.stress(model, sys.argv[1], perturbations="contrast=0.5")
"""


def overhead(model, **options):
    """All CPU time, over that spent inside the pipeline."""
    call, inside = type(model).__call__, []

    def timed(*arguments, **keywords):
        seconds, answers = cpu_seconds(lambda: call(*arguments, **keywords))
        inside.append(seconds)
        return answers

    with patch.object(type(model), "__call__", timed):
        seconds, _ = cpu_seconds(lambda: suffice.stress(model, **options))
    return seconds / sum(inside)


def rows(scratch):
    if importlib.util.find_spec("transformers") is None or not REVIEWS.exists():
        skipped("stress on real networks", "run `make examples-deep`")
        return
    sentiment, resnet = (runpy.run_path(str(ROOT / f"examples/stress/{name}.py")) for name in ("sentiment", "resnet"))
    ratio = overhead(sentiment["load_model"](), table=sentiment["vader_reviews"](REVIEWS, 30), target="sentiment")
    yield Row("stress, 30 sentences, DistilBERT", "the model's own time", ratio, "at most 1.2", ratio <= 1.2)
    ratio = overhead(resnet["load_model"](), **resnet["crops"](scratch, 8))
    yield Row("stress, 8 photographs, ResNet-50", "the model's own time", ratio, "at most 1.2", ratio <= 1.2)
    peaks = []
    for count in (100, 1000):
        (folder := scratch / str(count)).mkdir()
        resnet["crops"](folder, count)
        peaks.append(cost_of("-c", MEMORY, folder).megabytes)
    ratio = peaks[1] / peaks[0]
    yield Row("stress, peak memory on 1,000 images", "that on 100", ratio, "at most 1.1", ratio <= 1.1, peaks[1])
