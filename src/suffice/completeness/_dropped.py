"""Moved to _candidates.py."""

from suffice.completeness._candidates import dropped_rows_differ

__all__ = ["dropped_rows_differ"]
