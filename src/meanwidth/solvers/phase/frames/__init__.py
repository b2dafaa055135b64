"""A design in the form that phase solvers search in: balanced, batched and in single precision.

A phaseless measurement can be rescaled but not mixed with others, so rows are only brought to unit
norm. The unknown can be changed freely, so columns are scaled here and whitened in `whitening`.
"""
