"""Moved."""

from suffice.robustness._context import scorers_for, set_up

__all__ = ["scorers_for", "set_up"]
