"""Streams: seeded orders of samples over a dataset's domains."""

from ttabench.streams.parts import Domain, Stretch, domain_generator

__all__ = ["Domain", "Stretch", "domain_generator"]
