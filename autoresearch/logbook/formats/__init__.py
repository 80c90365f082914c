"""One module for each format of results that can be mined. docs/logbook.md lists them."""
