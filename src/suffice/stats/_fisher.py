"""Whether a share differs between two samples."""

from suffice.stats._drift import share_p_values

__all__ = ["share_p_values"]
