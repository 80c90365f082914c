"""A run's private git store, its worktrees, and import from and export to the user's repository."""
