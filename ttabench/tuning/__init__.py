"""Choosing methods' options fairly: the same budget for each, and by default not on the test stream."""
