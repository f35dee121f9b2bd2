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
