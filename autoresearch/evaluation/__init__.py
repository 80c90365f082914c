"""Registered evaluators, and how one measures a tree."""
