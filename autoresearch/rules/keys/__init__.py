"""Rules for the keys inside YAML, JSON and TOML files. Start at `review`."""
