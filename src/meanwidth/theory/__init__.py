"""Widths, fixed points, bounds, error formulas and diagnostics."""
