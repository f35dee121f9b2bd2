"""Choosing, from what the machine reports, among PyTorch's kernels for one operation."""

from contextlib import nullcontext
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

_WORTHWHILE = 2**25  # multiplications; below that, oneDNN's set-up costs more than it saves


class _OneDnnLinear(nn.Linear):
    """A linear layer over tokens as a 1×1 convolution, which PyTorch hands to oneDNN instead of MKL."""

    def forward(self, x: Tensor) -> Tensor:
        rows = x.numel() // self.in_features
        if not x.is_cpu or x.dim() < 3 or rows < 128 or rows * self.weight.numel() < _WORTHWHILE:
            return super().forward(x)
        pixels = x.reshape(1, rows, 1, self.in_features).permute(0, 3, 1, 2)  # channels-last, without a copy
        is_kept_in_vain = x.requires_grad and not self.weight.requires_grad and not torch.compiler.is_compiling()
        with _forgetting(pixels) if is_kept_in_vain else nullcontext():
            # Dilating one tap changes nothing, but keeps PyTorch from falling back on MKL when it has one thread.
            output = F.conv2d(pixels, self.weight[:, :, None, None], self.bias, dilation=2)
        return output.permute(0, 2, 3, 1).reshape(*x.shape[:-1], self.out_features)


def _forgetting(x: Tensor) -> saved_tensors_hooks:
    """A convolution keeps its input for the backward pass even if its weight is frozen, and reads only its shape."""
    address, blank = x.data_ptr(), partial(torch.empty_strided, x.shape, x.stride(), dtype=x.dtype, device=x.device)
    return saved_tensors_hooks(
        lambda saved: None if saved.data_ptr() == address else saved.detach(),
        lambda kept: blank() if kept is None else kept,
    )


def choose_kernels(model: nn.Module) -> None:
    """MKL leaves AVX-512 unused on AMD processors, where oneDNN multiplies matrices nearly twice as fast."""
    processor = torch.cpu.get_capabilities()
    if "AMD" in processor.get("cpu_name", "") and processor.get("avx512_f") and torch.backends.mkldnn.is_available():
        for layer in model.modules():
            if type(layer) is nn.Linear and layer.weight.is_cpu:
                layer.__class__ = _OneDnnLinear
