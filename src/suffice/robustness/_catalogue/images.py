"""Faults in images."""

import numpy as np
from numpy.random import Generator

from suffice.robustness._catalogue.base import Applied, Perturbation, needs, ratio
from suffice.robustness._sample import Sample


def _noise(sample: Sample, severity: float, rng: Generator) -> Applied:
    span = sample.pixel_range[1] - sample.pixel_range[0]
    after = sample.with_images(sample.images + severity * span * rng.standard_normal(sample.images.shape, np.float32))
    return Applied(after, ratio(np.sqrt(np.mean((after.images - sample.images) ** 2)), span))


def _blur(sample: Sample, severity: float, _: Generator) -> Applied:
    from scipy.ndimage import gaussian_filter

    radius = int(np.ceil(4 * severity))
    blurred = gaussian_filter(sample.images, severity, radius=radius, axes=(1, 2))
    # On a grid, the blur's real spread is that of one blurred point.
    offsets = np.arange(-radius, radius + 1)
    point = gaussian_filter((offsets == 0).astype(float), severity, radius=radius, mode="constant")
    return Applied(sample.with_images(blurred), float(np.sqrt(point @ offsets**2)))


def _occlusion(sample: Sample, severity: float, rng: Generator) -> Applied:
    height, width = sample.images.shape[1:3]
    tall = max(1, round(height * severity**0.5))
    wide = min(width, _at_least_one(severity * height * width / tall))
    covers = []
    for side, size in ((height, tall), (width, wide)):
        offsets = np.arange(side) - (rng.random((len(sample), 1)) * (side - size + 1)).astype(np.int64)
        covers.append((offsets >= 0) & (offsets < size))
    images = sample.images.copy()
    images[covers[0][:, :, None] & covers[1][:, None, :]] = sample.pixel_range[0]
    return Applied(sample.with_images(images), tall * wide / (height * width))


def _shift(sample: Sample, severity: float, rng: Generator) -> Applied:
    images, shares = np.full_like(sample.images, sample.pixel_range[0]), np.zeros(len(sample))
    directions = rng.integers(4, size=len(sample))
    for direction, (axis, sign) in enumerate(((1, 1), (1, -1), (2, 1), (2, -1))):
        rows, side = directions == direction, images.shape[axis]
        step = _at_least_one(severity * side)
        source, place = (slice(0, side - step), slice(step, side))[::sign]
        images.swapaxes(1, axis)[rows, place] = sample.images.swapaxes(1, axis)[rows, source]
        shares[rows] = step / side
    return Applied(sample.with_images(images), float(shares.mean()))


def _at_least_one(pixels: float) -> int:
    return max(1, round(pixels)) if pixels else 0


_NEEDS_IMAGES = needs(lambda sample: sample.images is not None, "images")
ENTRIES = tuple(
    Perturbation(name, "image", meaning, severities, apply, _NEEDS_IMAGES, max_severity)
    for name, meaning, severities, apply, max_severity in (
        ("image-noise", "size of the noise, as a share of the pixels' range", (0.05, 0.1, 0.2, 0.4), _noise, np.inf),
        ("blur", "standard deviation of the blur, in pixels", (0.5, 1.0, 2.0), _blur, 1000),
        ("occlusion", "share of each image covered", (0.05, 0.15, 0.3), _occlusion, 1),
        ("image-shift", "distance moved, as a share of the side", (0.1, 0.2, 0.35), _shift, 1),
    )
)
