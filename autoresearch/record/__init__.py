"""A run's tracker and a repository's journal: events, their hash chain, and the state that they fold into."""
