"""How the built-in sets relate to one another."""

import math

from meanwidth.sets.base import Ball, Count, Set, WholeSpace
from meanwidth.sets.box import NonNegative, Support
from meanwidth.sets.groups import Grouped, GroupSparse
from meanwidth.sets.l1 import L1Ball
from meanwidth.sets.matrices import LowRank, Spectral
from meanwidth.sets.simplex import Simplex
from meanwidth.sets.sparse import Sparse


def without_idle_limit(within: Set, d: int) -> Set:
    """The plainer set that `within` is, if its size allows every signal with d entries."""
    if isinstance(within, Ball | Count):
        limit = within.largest_size(d) if isinstance(within, Count) else math.inf
        if within.size >= limit:
            return NonNegative() if within.ordered else WholeSpace()
    return within


def is_subspace(within: Set) -> bool:
    """Whether each entry is either free or held at zero."""
    return isinstance(within, WholeSpace | Support) and not within.ordered


def counting_family(within: Set) -> Count | None:
    """The family that counts the parts which this set keeps few, with no size yet."""
    if isinstance(within, Grouped):
        return GroupSparse(None, within.groups)
    if isinstance(within, Spectral):
        return LowRank(None, within.shape)
    if isinstance(within, L1Ball | Simplex | NonNegative | Sparse):
        return Sparse(nonnegative=within.ordered, keep=getattr(within, "keep", ()))
    return None
