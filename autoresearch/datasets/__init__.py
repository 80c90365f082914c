"""Reads files of cases, and divides them into splits and parts."""
