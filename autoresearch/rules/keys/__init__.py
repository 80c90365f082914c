"""The audit below the file: what two versions of a YAML, JSON or TOML file mean, and which keys differ."""
