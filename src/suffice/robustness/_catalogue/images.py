"""Faults in images."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from suffice.robustness._catalogue.base import Applied, Perturbation, needs, ratio
from suffice.robustness._images import BYTES, ImageFiles, PendingPerturbation, as_bytes
from suffice.robustness._sample import Sample

Apply = Callable[[Sample, float, Generator], Applied]
_FILES_MEASURED = 2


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


def _shot_noise(sample: Sample, severity: float, rng: Generator) -> Applied:
    """Counts of photons. Their noise has the size of the severity at the brightest, and less in the dark."""
    low, high = sample.pixel_range
    photon = max(severity**2, 1e-12) * (high - low)
    if not severity or not photon:
        return Applied(sample, 0.0)
    counts = rng.poisson((sample.images - low) / photon).astype(sample.images.dtype)
    return Applied(sample.with_images(low + photon * counts), severity)


def _impulse_noise(sample: Sample, severity: float, rng: Generator) -> Applied:
    draws, images = rng.random(sample.images.shape, np.float32) - 0.5, sample.images.copy()
    hit = np.abs(draws) < severity / 2
    images[hit] = np.where(draws[hit] < 0, *sample.pixel_range)
    return Applied(sample.with_images(images), float(hit.mean()))


def _convolved(images: Any, kernel: Any) -> Any:
    from scipy.signal import fftconvolve

    margins = [(0, 0), *[(len(kernel) // 2,) * 2] * 2, (0, 0)][: images.ndim]
    kernel = (kernel / kernel.sum()).astype(images.dtype).reshape((1, *kernel.shape, 1)[: images.ndim])
    return fftconvolve(np.pad(images, margins, mode="symmetric"), kernel, mode="valid", axes=(1, 2))


def _defocus(sample: Sample, severity: float, _: Generator) -> Applied:
    radius = severity * min(sample.images.shape[1:3])
    offsets = np.arange(-np.ceil(radius), np.ceil(radius) + 1)
    # The disc has a soft edge, so that small radii differ.
    disc = np.clip(radius + 1 - np.hypot(offsets, offsets[:, None]), 0, 1)
    return Applied(sample.with_images(_convolved(sample.images, disc)) if severity else sample, severity)


def _motion_blur(sample: Sample, severity: float, rng: Generator) -> Applied:
    reach, images = severity * min(sample.images.shape[1:3]) / 2, sample.images.copy()
    offsets = np.arange(-np.ceil(reach), np.ceil(reach) + 1)
    path = np.linspace(-reach, reach, 4 * len(offsets))[:, None]
    directions = rng.integers(8, size=len(sample))
    for direction in np.unique(directions) if severity else ():
        # Each point of the path is shared among the four pixels around it.
        down, across = (np.clip(1 - np.abs(offsets - path * f(direction * np.pi / 8)), 0, 1) for f in (np.sin, np.cos))
        images[directions == direction] = _convolved(images[directions == direction], down.T @ across)
    return Applied(sample.with_images(images), severity)


def _brightness(sample: Sample, severity: float, _: Generator) -> Applied:
    span = sample.pixel_range[1] - sample.pixel_range[0]
    after = sample.with_images(sample.images + severity * span)
    return Applied(after, ratio((after.images - sample.images).mean(), span))


def _contrast(sample: Sample, severity: float, _: Generator) -> Applied:
    means = sample.images.mean(axis=tuple(range(1, sample.images.ndim)), keepdims=True)
    return Applied(sample.with_images(sample.images - severity * (sample.images - means)), severity)


def _pixelation(sample: Sample, severity: float, _: Generator) -> Applied:
    images, kept = sample.images, 1.0
    for axis in (1, 2):
        side = images.shape[axis]
        blocks = max(1, round((1 - severity) * side))
        block_of = np.arange(side) * blocks // side
        sizes = np.bincount(block_of).reshape(-1, *[1] * (images.ndim - axis - 1)).astype(images.dtype)
        means = np.add.reduceat(images, np.searchsorted(block_of, np.arange(blocks)), axis=axis) / sizes
        images, kept = means.take(block_of, axis=axis), kept * blocks / side
    return Applied(sample.with_images(images), 1 - kept**0.5)


def _jpeg(sample: Sample, severity: float, _: Generator) -> Applied:
    from PIL import Image

    def compressed(pixels: Any) -> Any:
        if pixels.ndim == 3 and pixels.shape[2] != 3:
            return np.dstack([compressed(channel) for channel in pixels.transpose(2, 0, 1)])
        stream = io.BytesIO()
        Image.fromarray(pixels).save(stream, "JPEG", quality=quality)
        return np.asarray(Image.open(stream))

    if not severity:
        return Applied(sample, 0.0)
    quality, (low, high) = max(1, round(100 * (1 - severity))), sample.pixel_range
    images = np.array([compressed(pixels) for pixels in as_bytes(sample.images, (low, high))], sample.images.dtype)
    return Applied(sample.with_images(low + images * ((high - low) / 255)), 1 - quality / 100)


def _now_or_later(name: str, apply: Apply, sample: Sample, severity: float, rng: Generator) -> Applied:
    """Files are changed one by one as they are read, and the realised severity is that of the first few."""
    if not isinstance(sample.images, ImageFiles):
        return apply(sample, severity, rng)
    blank, seed = Sample({}, {}, (), np.zeros(1), 0, np.zeros(1, np.int64), pixel_range=BYTES), int(rng.integers(2**63))

    def applied(pixels: Any, rng: Generator) -> Applied:
        return apply(replace(blank, images=pixels[None].astype(np.float32)), severity, rng)

    step = PendingPerturbation(
        f"{name}={severity}", lambda pixels, _, rng: as_bytes(applied(pixels, rng).sample.images[0]), seed
    )
    realised = np.mean([applied(pixels, rng).realised for pixels in sample.images[:_FILES_MEASURED]])
    return Applied(sample.with_images(sample.images.then(step)), float(realised))


_NEEDS_IMAGES = needs(lambda sample: sample.images is not None, "images")
ENTRIES = tuple(
    Perturbation(name, "image", meaning, severities, partial(_now_or_later, name, apply), _NEEDS_IMAGES, max_severity)
    for name, meaning, severities, apply, max_severity in (
        ("image-noise", "size of the noise, as a share of the pixels' range", (0.05, 0.1, 0.2, 0.4), _noise, np.inf),
        ("blur", "standard deviation of the blur, in pixels", (0.5, 1.0, 2.0), _blur, 1000),
        ("occlusion", "share of each image covered", (0.05, 0.15, 0.3), _occlusion, 1),
        ("image-shift", "distance moved, as a share of the side", (0.1, 0.2, 0.35), _shift, 1),
        ("shot-noise", "size of the noise in white, as a share of the pixels' range", (0.1, 0.2, 0.4), _shot_noise, 10),
        ("impulse-noise", "share of values made darkest or brightest", (0.01, 0.05, 0.15), _impulse_noise, 1),
        ("defocus", "radius of the blur, as a share of the shorter side", (0.01, 0.02, 0.04), _defocus, 0.5),
        ("motion-blur", "length of the streak, as a share of the shorter side", (0.03, 0.06, 0.12), _motion_blur, 1),
        ("brightness", "light added, as a share of the pixels' range", (0.1, 0.25, 0.5), _brightness, 1),
        ("contrast", "share of the contrast lost", (0.4, 0.7, 0.9), _contrast, 1),
        ("pixelation", "share of the resolution lost along each side", (0.5, 0.75, 0.875), _pixelation, 1),
        ("jpeg", "JPEG quality lost: 0.9 is quality 10", (0.5, 0.8, 0.93), _jpeg, 1),
    )
)
