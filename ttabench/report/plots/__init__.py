"""Plots of stored results. Importing this package, or `spec`, loads neither matplotlib nor pandas."""
