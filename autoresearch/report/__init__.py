"""A run for people who were not there: one document, written as a web page or as a pull request's text."""
