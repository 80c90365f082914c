"""A run's report for people who did not watch it, as a web page or as the text of a pull request."""
