"""The families of signals that a study draws from."""

import math

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.sets import Count, Set
from meanwidth.sets.counting import counting_family
from meanwidth.theory.closed_forms import sparse_description

FAMILIES = ("gaussian", "flat", "decaying", "spiked")


def _nonzeros(family: str, count: int, field: type, rng: np.random.Generator) -> Array:
    entries: Array = rng.standard_normal(count * (2 if field is complex else 1)).view(field)
    if family != "gaussian":
        entries = np.sign(entries)
    if family == "decaying":
        entries /= np.arange(1, count + 1)
    if family == "spiked":  # One entry is as large as all the others together.
        entries[0] *= max(count - 1, 1)
    return entries


def checked_parts(name: str, s: int | None, within: Set, d: int) -> int:
    """Return the signal's number of parts: its groups, its rank or its nonzero entries.

    That is s, which the user gave as `name`, or by default as many as the set allows.
    """
    structure = _structure(within)
    most = _entries(within, d).size if structure is None else structure.largest_size(d)
    if within.as_count and not within.has_open_size:
        most = min(most, within.as_count.size)
    if s is not None and s > most:
        raise ValueError(f"{name} is {s}, but with d={d} the set allows at most {most}")
    return most if s is None else s


def draw_signal(
    family: str,
    within: Set,
    d: int,
    s: int,
    norm: float | None,
    field: type,
    rng: np.random.Generator,
) -> Array:
    """Draw a signal that has s parts at random places, and this Euclidean norm.

    Without a norm it lies on the boundary of a ball or simplex, and has norm 1 in any other set.
    """
    structure = _structure(within)
    places = rng.permutation(_entries(within, d))[: s if structure is None else d]
    x: Array = np.zeros(d, field)
    x[places] = _nonzeros(family, places.size, field, rng)
    if structure is not None:
        x = structure.resized(s).project(x)
    is_box = within.real_only and within.bounds is not None
    if is_box:  # An entry takes the other sign where its own is ruled out.
        x = np.where(within.project(x) * x > 0, x, -x)
    elif within.real_only:
        x = np.abs(x)
    if norm is None and within.polyhedron and within.polyhedron.spend_all:
        return x * (within.polyhedron.budget / x.sum())
    if norm is None and (ball := within.as_ball) and ball.size not in (None, math.inf):
        return x * (ball.size / (ball.size_of(x) or 1))
    x *= (1 if norm is None else norm) / math.sqrt(squared_norm(x))
    # A box holds no random direction in general, so entries beyond it are moved onto its faces.
    return within.project(x) if is_box else x


def sized_for(within: Set, x0: Array, s: int) -> Set:
    """Fill in an open size: s parts for a count, and the norm of x0 for a ball."""
    if not within.has_open_size:
        return within
    return within.as_sized.resized(s if within.as_count else within.as_sized.size_of(x0))


def _entries(within: Set, d: int) -> Array:
    return np.arange(d) if within.support_mask is None else np.flatnonzero(within.support_mask)


def _structure(within: Set) -> Count | None:
    """Return the family that counts the parts of a signal, if those are not its entries."""
    family = counting_family(within)
    return None if family is None or sparse_description(family) else family
