"""What every layer shares: input checks, result types, budgets and the descent loop."""
