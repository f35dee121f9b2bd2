"""Chen et al., "Contrastive Test-Time Adaptation", CVPR 2022, in its online form."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Count, Descent, Fraction, NonNegative, Positive, Seed


@dataclass(eq=False)
class AdaContrast:
    """Contrastive learning against a mean teacher's keys, with pseudo-labels voted by nearest neighbours."""

    model: nn.Module
    _: KW_ONLY
    descent: Descent = Descent(lr=2e-4, weight_decay=1e-4)
    steps: Count = 1
    teacher_momentum: Fraction = 0.999
    temperature: Positive = 0.07
    queue_size: Count = 16384
    knn: Count = 10
    refine_after: Count = 1024
    contrastive_weight: NonNegative = 1.0
    diversity_weight: NonNegative = 1.0
    augmentation: Literal["adacontrast", "roll"] = "adacontrast"
    init_seed: Seed | None = None

    role = "complete"
    standing = "checked against a peer's code"
    check_options = {"queue_size": 12, "refine_after": 8}

    def __post_init__(self) -> None:
        self.encoder, self.head = blocks.split(self.model)
        self.teacher = blocks.MeanTeacher(blocks.use_batch_statistics(self.model), self.teacher_momentum)
        self.teacher_encoder, self.teacher_head = blocks.split(self.teacher.model)
        self.optimizer = self.descent.over(blocks.train_only(self.model, blocks.layer_parameters(self.model)))
        (classes, width), random = self.head.weight.shape, blocks.initial_random(self.init_seed)
        self.keys = F.normalize(blocks.tensor_for(self.model, random.standard_normal([self.queue_size, width])))
        self.key_labels = blocks.tensor_for(self.model, random.randint(0, classes, self.queue_size)).long()
        self.neighbours, self.votes = torch.zeros_like(self.keys), self.keys.new_zeros(self.queue_size, classes)
        self.seen = 0

    def __call__(self, images: Tensor) -> Tensor:
        blocks.set_normaliser(self.model, blocks.by_batch_tracking)
        self.adapt(images)
        with torch.no_grad():
            return blocks.set_normaliser(self.model, blocks.by_running)(images)

    @blocks.repeat_steps
    def adapt(self, images: Tensor) -> Tensor:
        weak = blocks.augment("roll" if self.augmentation == "roll" else "adacontrast_weak", images)
        query_view, key_view = (blocks.augment(self.augmentation, images, view) for view in (2, 3))
        labels = self.pseudo_labels(weak)
        features = self.encoder(query_view)
        logits, queries = self.head(features), F.normalize(features)
        self.teacher.follow()
        keys = F.normalize(self.teacher_encoder(key_view))

        last = slice(-self.queue_size, None)  # of a batch that is larger than the queue
        slots = (self.seen + torch.arange(len(images), device=images.device))[last] % self.queue_size
        self.key_labels[slots] = labels[last]
        negatives = (queries @ self.keys.T).masked_fill(labels[:, None] == self.key_labels, -math.inf)
        scores = torch.cat([(queries * keys).sum(1, keepdim=True), negatives], 1) / self.temperature
        loss = F.cross_entropy(logits, labels) - self.contrastive_weight * scores.log_softmax(1)[:, 0].mean()
        blocks.descend(self.optimizer, loss + self.diversity_weight * blocks.batch_certainty(logits, 1e-8))

        remembered = self.teacher_encoder(weak)
        news = keys, F.normalize(remembered), self.teacher_head(remembered).softmax(1)
        for ring, new in zip((self.keys, self.neighbours, self.votes), news, strict=True):
            ring[slots] = new[last].to(ring)
        self.seen += len(images)
        return logits

    @torch.no_grad()
    def pseudo_labels(self, weak: Tensor) -> Tensor:
        features = self.encoder(weak)
        if self.seen < self.refine_after:
            return self.head(features).argmax(1)
        similarities = features @ self.neighbours[: self.seen].T
        return self.votes[similarities.topk(min(self.knn, similarities.shape[1])).indices].mean(1).argmax(1)
