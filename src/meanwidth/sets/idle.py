"""Counts too large to constrain."""

from meanwidth.sets.base import Count, Set, WholeSpace
from meanwidth.sets.box import NonNegative


def without_idle_count(within: Set, d: int) -> Set:
    """The convex set that `within` is for signals with d entries, if its count allows them all."""
    if isinstance(within, Count) and within.size >= within.largest_size(d):
        return NonNegative() if within.ordered else WholeSpace()
    return within
