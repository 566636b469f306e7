"""Moved."""

from suffice.robustness._columns import DatasetColumns

__all__ = ["DatasetColumns"]
