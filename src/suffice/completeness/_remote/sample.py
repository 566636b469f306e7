"""Moved to _sample.py."""

from suffice.completeness._sample import open_or_sample

__all__ = ["open_or_sample"]
