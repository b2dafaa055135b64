"""Solvers of the phase model. Starts fit amplitudes; refiners lower the true intensity loss."""
