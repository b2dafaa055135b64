"""Every entry of the table of independently computed values."""

import json
import math

import numpy as np
import pytest
from support import SHARED

import meanwidth as mw
from meanwidth.sets.blocks import least_excess
from meanwidth.theory import bounds
from meanwidth.theory.differences import ProjectedSupport

TABLE = SHARED / "reference_values.json"
ENTRIES = json.loads(TABLE.read_text())["values"] if TABLE.exists() else []


def entries(*prefixes):
    chosen = [entry for entry in ENTRIES if entry["id"].startswith(prefixes)]
    return pytest.mark.parametrize("entry", chosen, ids=[entry["id"] for entry in chosen])


def set_and_dimension(inputs):
    get = inputs.get
    name = inputs.get("set", "whole").split()[0]
    shape = tuple(get("shape", (3, 4)))
    d = get("d") or len(get("g", ())) or get("groups", 0) * get("size", 0) or math.prod(shape)
    build = {
        "whole": lambda: None,
        "l1": lambda: mw.L1Ball(get("R")),
        "nonneg_l1": lambda: mw.L1Ball(nonnegative=True),
        "l2": lambda: mw.L2Ball(get("R")),
        "box": lambda: mw.Box(0, get("sides")),
        "simplex": lambda: mw.Simplex(get("R")),
        "nonnegative": mw.NonNegative,
        "sparse": lambda: mw.Sparse(get("s")),
        "group": lambda: mw.GroupBall(get("R"), np.arange(d) // 4),
        "group-sparse": lambda: mw.GroupSparse(get("s"), np.arange(d) // 4),
        "nuclear": lambda: mw.NuclearBall(get("R"), shape),
        "low-rank": lambda: mw.LowRank(get("rank"), shape),
    }
    return build[name](), d


def assert_meets(entry, value):
    stderr = getattr(value, "stderr", 0) if entry["se"] else 0
    assert stderr <= 0.01 * entry["value"]
    assert abs(value - entry["value"]) <= entry["tolerance"] + 4 * stderr


@entries("support_")
def test_support_functions(entry):
    within, _ = set_and_dimension(entry["inputs"])
    g, radius = np.array([entry["inputs"]["g"]]), entry["inputs"]["r"]
    assert_meets(entry, within.local_support(g)(radius)[0])
    assert_meets(entry, ProjectedSupport(within, g, tol=1e-8)(radius)[0])


@entries("width_", "bound_")
def test_widths(entry):
    width = mw.width(*set_and_dimension(entry["inputs"]), entry["inputs"]["r"])
    assert_meets(entry, width.upper if entry["id"].startswith("bound_") else width)


@entries("rstar", "sstar", "vstar", "r2star", "fano")
def test_rates(entry):
    inputs = entry["inputs"]
    within, d = set_and_dimension(inputs)
    rates = mw.rates(
        within,
        d=d,
        n=inputs["N"],
        sigma=inputs.get("sigma", 0),
        model="phase" if "log N" in entry["quantity"] else "linear",
        signal_norm=inputs.get("norm_x0", 1),
    )
    name = entry["id"].split("_")[0].replace("star", "_star").replace("fano", "minimax_bound")
    assert_meets(entry, getattr(rates, name))


@entries("statdim_")
def test_statistical_dimensions(entry):
    inputs = entry["inputs"]
    within, d = set_and_dimension(inputs)
    if d > 10**6:  # too long to write down, but only the number of zeros enters the formula
        zeros = np.array([d - inputs["s"]])
        assert_meets(entry, inputs["s"] + least_excess(inputs["s"], [1], np.array([1]), zeros))
        return
    if "rank" in inputs:
        x0 = np.diag(np.arange(inputs["shape"][0]) < inputs["rank"])
    else:
        x0 = np.arange(d) < inputs["s"] * inputs.get("size", 1)
    dimension = mw.statistical_dimension(within, x0)
    assert_meets(entry, dimension.upper if "bound" in entry["id"] else dimension)
    if "omega" in entry:
        assert dimension.spread == pytest.approx(entry["omega"], rel=0.15)


@entries("error_")
def test_predicted_errors(entry):
    inputs = entry["inputs"]
    within, d = set_and_dimension(inputs)
    x0 = 0.1 * (np.arange(d) < 10)
    if "field" in inputs:
        x0 = np.full(d, inputs["norm_x0"] / d**0.5) * (1j if inputs["field"] == "complex" else 1)
    model = "phase" if "field" in inputs else "linear"
    predicted = mw.predict(within, x0, n=inputs["N"], sigma=inputs["sigma"], model=model)
    assert predicted.kind == "prediction"
    assert_meets(entry, predicted.error)


@entries("packing_")
def test_packing_number(entry):
    d, k, j = (entry["inputs"][name] for name in "dkj")
    assert_meets(entry, bounds.log_packing_number(d, np.array([k]), np.array([j]))[0])


def test_no_entry_is_left_out():
    if not ENTRIES:
        pytest.skip("the reference values are not present")
    tests = [test for test in globals().values() if hasattr(test, "pytestmark")]
    assert sum(len(test.pytestmark[0].args[1]) for test in tests) == len(ENTRIES)
