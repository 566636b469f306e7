"""Images: arrays in either channel order, and files that are read and perturbed only when a batch is wanted."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice.stats._arrays import Floats, Integers

ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
BYTES = (0.0, 255.0)
_USUAL_CHANNELS = (1, 3, 4)
_SUMMARIES = ("brightness", "contrast", "sharpness", "vertical balance", "horizontal balance")


@dataclass(frozen=True)
class PendingPerturbation:
    """A perturbation that is yet to be applied. An image's random draws depend on its position alone."""

    name: str
    change: Callable[[Any, int, np.random.Generator], Any]
    """From one image's bytes and its position, to new bytes."""
    seed: int


@dataclass(frozen=True)
class ImageFiles:
    sources: Sequence[Any]
    """Paths, or Pillow images, for all of the user's rows."""
    rows: Integers
    mode: str
    size: tuple[int, int] | None = None
    """The width and height to scale each image to."""
    steps: tuple[PendingPerturbation, ...] = ()
    _summaries: dict[int, Floats] = field(default_factory=dict)
    """Noted in passing, so that the drift check need not make each image again."""

    @classmethod
    def of(cls, sources: Sequence[Any], size: tuple[int, int] | None) -> "ImageFiles":
        modes = {_read(source, lambda image: image.mode) for source in sources}
        if any(mode.startswith(("I", "F")) for mode in modes):
            raise InputError("Some images have more than 8 bits a channel. Give them as an array.")
        return cls(sources, np.arange(len(sources)), "L" if modes <= {"L", "1"} else "RGB", size)

    def __getitem__(self, rows: Any) -> "ImageFiles":
        return replace(self, rows=self.rows[rows])

    def __iter__(self) -> Iterator[Any]:
        return map(self._pixels, self.rows.tolist())

    def then(self, step: PendingPerturbation) -> "ImageFiles":
        return replace(self, steps=(*self.steps, step), _summaries={})

    def loaded(self) -> list[Any]:
        """As Pillow images."""
        from PIL import Image

        images = [Image.fromarray(pixels) for pixels in self]
        for row, image in zip(self.rows.tolist(), images, strict=True):
            if row not in self._summaries:
                self._summaries[row] = _summarised(np.asarray(image.convert("L"), np.float32)[None])[0]
        return images

    def summaries(self) -> Floats:
        for place, row in enumerate(self.rows.tolist()):
            if row not in self._summaries:
                self[[place]].loaded()
        return np.array([self._summaries[row] for row in self.rows.tolist()]).reshape(-1, len(_SUMMARIES))

    def identities(self) -> list[Any]:
        """Something for each image that differs where the images do, without reading them."""
        steps = [(step.name, step.seed) for step in self.steps]
        sources = (self.sources[row] for row in self.rows)
        return [repr((source if isinstance(source, str) else id(source), self.size, steps)) for source in sources]

    def _pixels(self, row: int) -> Any:
        pixels = _read(self.sources[row], self._decoded)
        for step in self.steps:
            pixels = step.change(pixels, row, np.random.default_rng([step.seed, row]))
        return pixels

    def _decoded(self, image: Any) -> Any:
        from PIL import ImageOps

        image = ImageOps.exif_transpose(image).convert(self.mode)
        return np.asarray(image if self.size is None else image.resize(self.size))


def _read(source: Any, use: Callable[[Any], Any]) -> Any:
    from PIL import Image

    if isinstance(source, Image.Image):
        return use(source)
    try:
        with Image.open(source, formats=("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")) as image:
            return use(image)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the image {source}: {cause}. Fix or remove it.") from error


def is_image(cell: Any) -> bool:
    """A Pillow image, or the path of a local file by its ending."""
    if isinstance(cell, str | os.PathLike):
        return os.fspath(cell).strip().lower().endswith(ENDINGS) and "://" not in os.fspath(cell)
    return hasattr(cell, "getbands")


def folder_table(folder: Path) -> dict[str, list[Any]] | None:
    """A folder's images, each labelled by the subfolder that holds it. None if it has none, or holds a table."""
    found = (
        Path(root, name).relative_to(folder) for root, _, names in os.walk(folder, followlinks=True) for name in names
    )
    if any(folder.rglob("*.parquet")):
        return None
    paths = sorted(path for path in found if is_image(path) and not any(part[0] == "." for part in path.parts))
    labels = [path.parts[0] if len(path.parts) > 1 else None for path in paths]
    table: dict[str, list[Any]] = {"image": [path.as_posix() for path in paths]}
    return table | ({"label": labels} if any(labels) else {}) if paths else None


def has_channels_first(shape: Sequence[int]) -> bool:
    """For the shape of one image."""
    if len(shape) < 3 or shape[2] in _USUAL_CHANNELS:
        return False
    return shape[0] in _USUAL_CHANNELS or (shape[0] < shape[1] and shape[0] < shape[2])


def summaries(images: Any) -> dict[str, Floats]:
    """What a simple monitor would watch."""
    if isinstance(images, ImageFiles):
        values = images.summaries()
    else:
        values = _summarised(images.mean(axis=3, dtype=float) if images.ndim == 4 else images.astype(float))
    return dict(zip(_SUMMARIES, values.T, strict=True))


def _summarised(grey: Any) -> Floats:
    edges = sum(np.abs(np.diff(grey, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    profiles = (grey.mean(axis=axis) for axis in (2, 1))
    balances = [(profile * np.linspace(-1, 1, profile.shape[1])).sum(axis=1) for profile in profiles]
    sharpness = edges / (grey.shape[1] * grey.shape[2])
    return np.column_stack([grey.mean(axis=(1, 2)), grey.std(axis=(1, 2)), sharpness, *balances])


def as_bytes(pixels: Any, pixel_range: tuple[float, float] = BYTES) -> Any:
    low, high = pixel_range
    if pixel_range != BYTES:
        pixels = (pixels - low) * (255 / ((high - low) or 1))
    return np.rint(pixels).astype(np.uint8)
