"""Helpers that know nothing about runs: files, text, units, globs and limits."""
