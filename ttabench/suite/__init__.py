"""Suites: from a YAML file and the user's flags to the cells of a grid. Nothing here imports torch."""
