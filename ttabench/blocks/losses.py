"""Losses on logits [B, classes]."""

from torch import Tensor


def entropy(logits: Tensor) -> Tensor:
    """The entropy of each prediction, in nats."""
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1)


def mutual_information(logits: Tensor, others: Tensor) -> Tensor:
    """The mutual information of two predictions over one batch, from their symmetrised joint distribution."""
    floor = 2.22e-16
    joint = logits.softmax(1).T @ others.softmax(1)
    joint = (joint + joint.T) / (2 * joint.sum())
    log_marginal = joint.sum(1).clamp(min=floor).log()
    joint = joint.clamp(min=floor)
    return (joint * (joint.log() - log_marginal[:, None] - log_marginal)).sum()


def soft_entropy(logits: Tensor) -> Tensor:
    """The entropy with 1e-6 inside its logarithm, as NOTE and RoTTA have it."""
    probabilities = logits.softmax(1)
    return -(probabilities * (probabilities + 1e-6).log()).sum(1)


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """Of each prediction against the softmax of `targets`. Gradients flow through both."""
    return -(targets.softmax(1) * logits.log_softmax(1)).sum(1)


def symmetric_cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    return (cross_entropy(targets, logits) + cross_entropy(logits, targets)) / 2


def batch_certainty(logits: Tensor, eps: float) -> Tensor:
    """The negative entropy of the batch's mean prediction. Lowering it spreads the predictions over the classes."""
    mean = logits.softmax(1).mean(0)
    return (mean * (mean + eps).log()).sum()


TEACHER_LOSSES = {"ce": cross_entropy, "symmetric": symmetric_cross_entropy}
