"""Decisions, as pure functions of recorded data."""
