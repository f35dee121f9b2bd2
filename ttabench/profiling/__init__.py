"""`ttabench profile`: what methods cost, beside what the machine could do."""
