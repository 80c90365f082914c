"""Plumbing that knows nothing of runs: files, text, units, globs and limits."""
