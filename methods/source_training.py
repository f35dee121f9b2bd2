"""What training on the source data costs, to set beside the cost of prototypes and of adaptation."""

from dataclasses import KW_ONLY, dataclass

import torch.nn.functional as F
from torch import nn
from torch.utils.data import Dataset

from ttabench import blocks
from ttabench.blocks import Count, Descent

from .source import Source


@dataclass(eq=False)
class SourceTraining(Source):
    """No adaptation: its set-up times one supervised epoch on a copy of the model, and it predicts as `source`."""

    model: nn.Module
    _: KW_ONLY
    source: Dataset
    epochs: Count = 300  # of a whole training, by which timing tables multiply the one that is run
    training_batch_size: Count = 64

    standing = "a timing aid, reconstructed (AdamW on all weights, no augmentation); no reference output"
    caveat = "Source training is reconstructed as AdamW on all weights, without augmentation."
    presets = {"cifar": {"epochs": 200}}

    def prepare(self) -> None:
        model = blocks.plain_copy(self.model).train().requires_grad_()
        optimizer = Descent(optimizer="adamw", lr=1e-5).over(model.parameters())
        batches = blocks.SourceBatches(self.source, model, self.training_batch_size, shuffle=True)
        for images, labels in blocks.track(batches, len(batches), "Timing one epoch"):
            blocks.descend(optimizer, F.cross_entropy(model(images), labels))
