"""The public building blocks that methods are made of."""

# ruff: noqa: F401
from ttabench.blocks.augmentations import augment, colour_shift, warp
from ttabench.blocks.banks import BalancedReservoir, Banking, Schedule
from ttabench.blocks.contrast import PrototypeContrast
from ttabench.blocks.descent import CIFAR_ADAM, Descent, descend, repeat_steps, set_rate
from ttabench.blocks.draws import initial_random, tensor_for
from ttabench.blocks.features import PrototypeHead, count_classes, split
from ttabench.blocks.filters import SelectiveEntropy, entropy_limit, moving_average, which
from ttabench.blocks.losses import (
    TEACHER_LOSSES,
    batch_certainty,
    cross_entropy,
    entropy,
    mutual_information,
    soft_entropy,
    symmetric_cross_entropy,
)
from ttabench.blocks.moments import (
    channel_moments,
    image_moments,
    mix_moments,
    normalise,
    renormalise,
    running_moments,
    shrink_moments,
    store_moments,
)
from ttabench.blocks.normalisers import (
    BatchNorm,
    batch_norms,
    by_batch,
    by_batch_tracking,
    by_running,
    is_read_only,
    plain_copy,
    read_only,
    require_batch_norms,
    set_normaliser,
    use_batch_statistics,
)
from ttabench.blocks.parameters import batch_norm_parameters, layer_parameters, norm_parameters, train_only
from ttabench.blocks.queues import MomentQueue, with_deviation
from ttabench.blocks.reuse import reused
from ttabench.blocks.source import SourceBatches, cached_setup
from ttabench.blocks.tokens import changing, changing_patches, class_attention, find_vit, recording
from ttabench.blocks.weights import MeanTeacher, Snapshot, blend, frozen_copy
from ttabench.errors import InputError, Unsupported
from ttabench.models.checkpoints import load_weights, read_weights
from ttabench.models.normalised import find_normalisation
from ttabench.options import Count, Fraction, Must, NonNegative, Positive, Seed, Whole, at_least, between
from ttabench.progress import track
