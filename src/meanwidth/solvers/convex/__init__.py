"""Solvers for the linear model over a convex set."""
