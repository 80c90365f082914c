"""The logbook: recurring failures and failed ideas, kept across runs so that briefs can show them.

`formats` reads results, and the `miner` turns their failures into `entries`, which a `signature` groups.
`patterns` folds the entries that the journal stores, `yaml_file` exports them, and `recall` picks what a brief gets.
"""
