"""Moved."""

from suffice.robustness._stress.measure import ends_of

__all__ = ["ends_of"]
