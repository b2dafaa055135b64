"""What every set must do, against cvxpy and enumeration."""

import copy
import dataclasses
import itertools
import pickle

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from set_catalogue import BUILT_IN, CONVEX, NONCONVEX, D, Union, each, solve
from support import gaussian

import meanwidth as mw
from meanwidth.sets import Ball, Sized
from meanwidth.theory.differences import ProjectedSupport

SIZED = {name: case for name, case in BUILT_IN.items() if isinstance(case.within, Sized)}
UNIONS = {name: case for name, case in NONCONVEX.items() if isinstance(case, Union)}


def fields(within):
    return [float] if within.ordered else [float, complex]


@each(BUILT_IN)
def test_projection_is_the_reference_one(case):
    rng = np.random.default_rng(0)
    for field, scale in itertools.product(fields(case.within), (0.05, 1, 5)):
        x = scale * gaussian(rng, D, field)
        ours, reference = case.within.project(x), case.nearest(x)
        np.testing.assert_allclose(ours, reference, atol=1e-3 * max(scale, 1))
        assert np.linalg.norm(ours - x) == pytest.approx(np.linalg.norm(reference - x), abs=1e-4)


@each(BUILT_IN)
@given(entries=st.lists(st.integers(-3, 3), min_size=D, max_size=D), power=st.integers(-30, 30))
def test_projection_of_ties_and_extreme_scales_is_inside_and_stays(case, entries, power):
    x = np.array(entries) * 10.0**power
    x.flags.writeable = False
    projected = case.within.project(x)
    assert case.within.contains(projected)
    assert not np.shares_memory(projected, x)
    assert case.within.project(x.reshape(3, 4)).shape == (3, 4)


@each(BUILT_IN)
def test_input_types_do_not_change_the_projection(case):
    x = np.array([3, -2, 0, 1, 5, -4, 7, 0, -1, 2, 6, -8])
    for other in (x.astype(np.float32), x.astype(">f8"), x.tolist(), np.repeat(x, 2)[::2]):
        np.testing.assert_allclose(case.within.project(other), case.within.project(1.0 * x))
    with pytest.raises(ValueError, match="x contains NaN"):
        case.within.project(np.where(x == 5, np.nan, x))


@each(BUILT_IN)
def test_sets_are_immutable_values(case):
    within = case.within
    for twin in (copy.deepcopy(within), pickle.loads(pickle.dumps(within))):
        assert twin == within
        assert hash(twin) == hash(within)
    assert sum(other.within == within for other in BUILT_IN.values()) == 1
    for field in dataclasses.fields(within):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(within, field.name, None)


@each(SIZED)
def test_size_of_a_signal_is_the_least_that_holds_it(case):
    x = np.abs(gaussian(np.random.default_rng(1), D)) * (np.arange(D) < 8)
    size = case.within.size_of(x)
    smaller = 0.999 * size if isinstance(case.within, Ball) else size - 1
    assert case.within.resized(size).contains(x)
    assert not case.within.resized(smaller).contains(x)


@each(CONVEX)
def test_support_function_is_the_largest_inner_product(case):
    g = gaussian(np.random.default_rng(2), D)
    unbounded = case.within.unbounded_part(g)
    if unbounded is not None and unbounded.any():
        assert case.within.support_function(g) == np.inf
        g = g - unbounded
    x = cp.Variable(D)
    largest = solve(cp.Maximize(g @ x), [*case.constraints(x), cp.abs(x) <= 100])
    assert case.within.support_function(g) == pytest.approx(largest, abs=1e-6)


@each(CONVEX)
def test_local_support_is_the_conic_program(case):
    for field in fields(case.within):
        g = gaussian(np.random.default_rng(3), (1, D), field)
        own, projected = case.within.local_support(g), ProjectedSupport(case.within, g, tol=1e-7)
        for radius in (0.1, 0.9, 1.7, 6):
            x, y = (cp.Variable(D, complex=field is complex) for _ in "xy")
            gain = g[0].conj() @ (x - y)
            largest = solve(
                cp.Maximize(cp.real(gain) if field is complex else gain),
                [*case.constraints(x), *case.constraints(y), cp.norm2(x - y) <= radius],
            )
            assert own(radius)[0] == pytest.approx(largest, abs=1e-5)
            assert projected(radius)[0] == pytest.approx(largest, abs=1e-4)


@each(UNIONS)
def test_local_support_is_the_best_pair_of_supports(case):
    g = gaussian(np.random.default_rng(4), D)
    masks = [np.isin(np.arange(D), support) for support in case.supports]
    up, down = (g > 0, g < 0) if case.within.ordered else (True, True)
    best = max(np.linalg.norm(g[(a & up) | (b & down)]) for a in masks for b in masks)
    assert case.within.local_support(g[None])(0.7)[0] == pytest.approx(0.7 * best)


@each(BUILT_IN)
def test_diameter_and_symmetric_superset_hold_projections(case):
    within, rng = case.within, np.random.default_rng(5)
    points = np.array([within.project(x) for x in 100 * gaussian(rng, (300, D))])
    widest = np.linalg.norm(points[:, None] - points, axis=2).max()
    assert widest <= within.diameter(D) * (1 + 1e-9)
    assert within.diameter(D) == np.inf or widest >= 0.9 * within.diameter(D)
    superset = within.symmetric_superset() or within
    assert all(superset.contains(x) and superset.contains(-x) for x in points[:20])


@each(BUILT_IN)
def test_packings_claim_no_more_than_the_width_allows(case):
    """Sudakov's inequality, for the words of weight 1, which are a sqrt(2) apart."""
    largest_of = np.random.default_rng(6).standard_normal((4000, D))
    for packing in case.within.packings(D):
        assert packing.places <= D
        if packing.places > 1 and packing.most >= 1:
            amplitude = min(packing.size, 10)
            spread = 2 * amplitude * largest_of[:, : packing.places].max(axis=1).mean()
            assert mw.width(case.within, D, amplitude * 2**0.5) >= 0.97 * spread


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mw.L1Ball(-1), "radius must be nonnegative"),
        (lambda: mw.L1Ball(1, weights=[1, -1]), "weights must be nonnegative"),
        (lambda: mw.L1Ball(1, weights=[1, 2]).project([1, 2, 3]), "weights of L1Ball covers 2"),
        (lambda: mw.L1Ball().project([1]), "has no radius"),
        (lambda: mw.Sparse(1.5), "s must be an integer"),
        (lambda: mw.Sparse(1, keep=[3]).project([1, 2]), "keep names entry 3"),
        (lambda: mw.Box(1, 0), "box is empty"),
        (lambda: mw.Box(np.nan, 0), "lower must not be NaN"),
        (lambda: mw.Support([0, 2]), "not indices"),
        (lambda: mw.Simplex(-1), "total must be nonnegative"),
        (lambda: mw.GroupBall(1, 3), "one label for each entry"),
        (lambda: mw.LowRank(1, 4), "shape must be"),
        (lambda: mw.NuclearBall(1, (2, 2)).project([1, 2, 3]), "covers 4 entries"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
