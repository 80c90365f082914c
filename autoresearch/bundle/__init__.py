"""A run's record as one zip file that anyone can verify. docs/bundle.md is the specification."""
