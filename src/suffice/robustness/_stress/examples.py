"""A perturbed text or image beside the clean one, for the report."""

import io
from typing import Any

import numpy as np

from suffice.robustness._images import ImageFiles, as_bytes
from suffice.robustness._sample import Sample
from suffice.robustness._stress.result import Example
from suffice.robustness._text import strings

_SIDE = 128
_CHARACTERS = 300


def example_of(name: str, sample: Sample, clean: Sample, order: Any) -> Example | None:
    """The first row in `order` that was changed. None for a plain table."""
    texts = [column for column in clean.running_text if column in sample.changed]
    if sample.images_changed:
        return Example(name, *(_thumbnail(version.take(order[:1])) for version in (clean, sample)))
    for row in order if texts else ():
        before, after = (
            " | ".join(strings(version.take([row]), column)[0] or "" for column in texts) for version in (clean, sample)
        )
        if before != after:
            return Example(name, _shortened(before), _shortened(after))
    return None


def _shortened(text: str) -> str:
    """Both ends stay, since text is added or cut there."""
    return text if len(text) <= _CHARACTERS else f"{text[: _CHARACTERS // 2]} [...] {text[-_CHARACTERS // 2 :]}"


def _thumbnail(sample: Sample) -> bytes:
    from PIL import Image

    pixels = next(iter(sample.images))
    if not isinstance(sample.images, ImageFiles):
        pixels = np.atleast_3d(as_bytes(np.clip(np.nan_to_num(pixels), *sample.pixel_range), sample.pixel_range))
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    image, stream = Image.fromarray(pixels), io.BytesIO()
    size = [max(1, side * _SIDE // max(image.size)) for side in image.size]
    # Smoothing would hide the noise that is to be shown.
    image.resize((size[0], size[1]), Image.Resampling.NEAREST).save(stream, "PNG")
    return stream.getvalue()
