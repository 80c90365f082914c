"""What the commands share in a terminal: output, options, help pages and the live views of a run."""
