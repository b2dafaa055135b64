"""A penalty beside the same fit at its radius, and a chosen ridge beside the peers' choices."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.linear_model import ElasticNetCV

import meanwidth as mw
from benchmarks.harness import Benchmark, Contest
from benchmarks.speed_selection import abess_cv, real, row
from meanwidth.estimators import BestSubsetRegressor, L1BallRegressor
from tests.support import problem


def beside_radius(name, n, d, s, ball=mw.L1Ball, model="linear"):
    def contest(seed):
        A, y, _ = problem(n, d, s, sigma=0.3, correlation=0.5, seed=seed)
        fit = partial(mw.recover, A, y > 0 if model == "logistic" else y, model=model)
        penalised = ball(penalty=fit(ball(0)).penalty / 20)
        found = fit(penalised)
        assert found.status == "optimal"
        return Contest(partial(fit, penalised), {"its radius": partial(fit, found.within)})

    return Benchmark(f"Penalty, {name}, {n} x {d}", contest, seeds=[0])


GROUPS = partial(mw.GroupBall, groups=np.arange(2000) // 10)
AUTOMATIC = [
    ("Elastic net", L1BallRegressor, "ElasticNetCV", lambda A: ElasticNetCV(cv=5)),
    ("Best subset with a ridge", BestSubsetRegressor, "abess", abess_cv),
]
BENCHMARKS = [
    beside_radius("l1", 200, 1000, 10),
    beside_radius("l1", 1000, 5000, 50),
    beside_radius("l1", 10000, 1000, 50),
    beside_radius("logistic l1", 500, 2000, 10, model="logistic"),
    beside_radius("groups", 500, 2000, 10, GROUPS),
    beside_radius("l2", 200, 500, 10, mw.L2Ball),
    beside_radius("nuclear", 300, 400, 10, partial(mw.NuclearBall, shape=(20, 20))),
    *(
        replace(row(f"{title}, {name}", real(name), partial(ours, ridge="auto"), *peer), seeds=[0])
        for title, ours, *peer in AUTOMATIC
        for name in ("riboflavin", "leukemia", "gasoline")
    ),
]
