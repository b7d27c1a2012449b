"""What every topic stands on: domains, derivatives, the solver, input checks and tables."""
