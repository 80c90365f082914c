"""The private store, its worktrees, and the way in from and out to the user's repository."""
