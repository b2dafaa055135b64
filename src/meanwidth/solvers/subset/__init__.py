"""Best-subset selection in the linear model: searches, starts and proofs."""
