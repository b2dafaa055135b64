"""`recover` and its relatives: which solvers run when, and what the answer is worth."""
