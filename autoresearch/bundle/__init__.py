"""A run's record as one zip file that anyone can verify. docs/results.md is the specification."""
