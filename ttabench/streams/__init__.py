"""Streams: seeded orders of samples over a dataset's domains."""

from ttabench.streams.parts import Domain, LabelOrder, Stretch, Visit, assemble, domain_generator

__all__ = ["Domain", "LabelOrder", "Stretch", "Visit", "assemble", "domain_generator"]
