"""Which event may come next in a run, and how it changes the state. `State.apply` calls these modules.

Each `apply` returns False for an event that is not its own. It checks every rule before it changes anything.
"""
