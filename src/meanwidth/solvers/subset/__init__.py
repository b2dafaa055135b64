"""Linear least squares over sets that are not convex: best subset, groups and low rank.

Three local searches work on a few columns at a time, and each keeps them in the form that it needs:

- `exchange` and `kicks` share one `PooledSearch`. It updates a Gram matrix by rank-one steps, so
  it can price every swap of single columns at once. `lockstep` runs the same steps for all the
  folds of a cross-validation.
- `subspace_pursuit` replaces many groups in each round. It is several times faster than swaps, but
  it settles only clear cases.
- `block_exchange` keeps the columns themselves. It is the slowest, but it can swap whole groups,
  and it does not square the condition number.
"""
