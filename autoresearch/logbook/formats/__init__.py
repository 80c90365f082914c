"""One module for each format of results that can be mined. docs/evidence.md lists them."""
