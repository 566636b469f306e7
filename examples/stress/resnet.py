"""ResNet-50: corrupt photographs, then ask whether clean results tell which are robust.

Give a folder with a subfolder for each ImageNet class, named by its id or its name. The default is crops of the
photographs in scikit-image and scikit-learn. They have no labels, so the model is held to its own clean answers.
`make examples-deep` installs what this needs.
"""

import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image
from transformers import pipeline

import suffice

PHOTOGRAPHS = {
    ("scikit-image", "skimage/data"): "astronaut.png camera.png chelsea.png coffee.png motorcycle_left.png rocket.jpg",
    ("scikit-learn", "sklearn/datasets/images"): "china.jpg flower.jpg",
}


def load_model():
    return pipeline("image-classification", "microsoft/resnet-50")


def crops(folder, count=16):
    """Files of mixed sizes. Crops of one photograph are alike, so it is their cluster."""
    paths = [
        distribution(package).locate_file(f"{place}/{name}")
        for (package, place), names in PHOTOGRAPHS.items()
        for name in names.split()
    ]
    rng, table = np.random.default_rng(0), {"image": [], "photograph": []}
    for number in range(count):
        with Image.open(path := paths[number % len(paths)]) as image:
            margins = rng.uniform(0, 0.2, 4) * np.tile(image.size, 2)
            crop = image.convert("RGB").crop((*margins[:2], *(image.size - margins[2:])))
        crop.save(file := Path(folder, f"{number}.jpg"), quality=95)
        table["image"].append(str(file))
        table["photograph"].append(path.name.partition(".")[0])
    return {"table": table, "cluster": "photograph"}


def example(model, table, **options):
    stressed = suffice.stress(model, table, **options)
    # Hardly any image keeps its class under every corruption, so robust here means under 80% of them.
    return stressed, suffice.audit(stressed.outcomes, evidence="correct,confidence", action="survived >= 0.8", bins=4)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        images = {"table": sys.argv[1]} if sys.argv[1:] else crops(scratch)
        print(*example(load_model(), **images), sep="\n")
