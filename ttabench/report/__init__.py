"""Tables, from result files alone. Nothing here imports torch."""
