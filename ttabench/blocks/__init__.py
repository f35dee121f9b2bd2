"""The public building blocks that methods are made of."""

from ttabench.blocks.descent import Descent, descend
from ttabench.blocks.features import PrototypeHead, count_classes, split
from ttabench.blocks.losses import entropy, mutual_information
from ttabench.blocks.moments import channel_moments, mix_moments, normalise, renormalise, shrink_moments, source_moments
from ttabench.blocks.normalisers import BatchNorm, batch_norms, set_normalisers, use_batch_statistics
from ttabench.blocks.parameters import blend, frozen_copy, norm_parameters, train_only
from ttabench.errors import InputError, Unsupported
from ttabench.options import Count, Fraction, Must, NonNegative, Positive

__all__ = [
    "BatchNorm",
    "Count",
    "Descent",
    "Fraction",
    "InputError",
    "Must",
    "NonNegative",
    "Positive",
    "PrototypeHead",
    "Unsupported",
    "batch_norms",
    "blend",
    "channel_moments",
    "count_classes",
    "descend",
    "entropy",
    "frozen_copy",
    "mix_moments",
    "mutual_information",
    "norm_parameters",
    "normalise",
    "renormalise",
    "set_normalisers",
    "shrink_moments",
    "source_moments",
    "split",
    "train_only",
    "use_batch_statistics",
]
