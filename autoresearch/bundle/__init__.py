"""A run's record as one file, for others to check. docs/bundle.md is the specification."""
