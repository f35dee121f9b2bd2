"""Prediction-balanced reservoir sampling, from Gong et al., "NOTE", NeurIPS 2022, as MemBN combines it with a loss."""

from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Banking
from ttabench.protocols import Method


@dataclass(eq=False)
class PBRS:
    """After a loss, as in tent+membn+pbrs: learn only from a class-balanced bank of test images."""

    model: nn.Module
    _: KW_ONLY
    wrapped: Method
    banking: Banking = Banking()

    role = "wrapper"
    standing = "the bank is checked against the authors' code; partly reconstructed (how it joins a loss)"
    caveat = "How PBRS joins a loss and a normaliser is reconstructed."
    check_options = {"bank_size": 6, "update_every": 5}

    def __post_init__(self) -> None:
        self.bank, self.schedule = self.banking.bank(), blocks.Schedule(self.banking.update_every)

    def __call__(self, images: Tensor) -> Tensor:
        with torch.no_grad(), blocks.read_only():
            logits = self.model(images)
        for piece, is_due in self.schedule.cut(images):
            self.bank.offer(images[piece], logits[piece].argmax(1))
            if is_due:
                self.wrapped(self.bank.images())
        return logits
