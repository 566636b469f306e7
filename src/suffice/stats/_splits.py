"""Moved to `_splitting`."""

from suffice.stats._splitting import rate_interval, spread

__all__ = ["rate_interval", "spread"]
