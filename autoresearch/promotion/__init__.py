"""From a result to the user's branch, and back: the steps that are a person's."""
