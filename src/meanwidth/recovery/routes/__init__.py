"""The tables of solvers: one for each kind of problem, imported when first needed."""

from importlib import import_module

from meanwidth.models import PHASE
from meanwidth.models.problem import Problem
from meanwidth.recovery.routes.table import Table


def table_for(problem: Problem) -> Table:
    linear_kind = "convex" if problem.convex_set else "nonconvex"
    kind = "phase" if problem.model is PHASE else linear_kind
    return import_module(f"{__name__}.{kind}").TABLE
