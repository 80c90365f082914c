"""A run's record: events, their hash chain, and the state that they fold into."""
