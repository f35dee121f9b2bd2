"""One file per method. The registry finds them by their file names."""
