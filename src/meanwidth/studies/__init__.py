"""Simulation, prediction, planning and Monte Carlo studies."""
