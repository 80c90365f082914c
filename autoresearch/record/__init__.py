"""The record of a run, and a repository's journal: events, their hash chain, and the state that they give."""
