"""The loop, and everything else that acts on a run."""
