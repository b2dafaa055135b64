"""One algorithm per file. A solver starts, refines or bounds, and never calls another."""
