"""Choosing, from what the machine reports, among PyTorch's kernels for one operation."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_WORTHWHILE = 2**25  # multiplications; below that, oneDNN's set-up costs more than it saves


class _OneDnnLinear(nn.Linear):
    """A linear layer over tokens as a 1×1 convolution, which PyTorch hands to oneDNN instead of MKL."""

    def forward(self, x: Tensor) -> Tensor:
        rows = x.numel() // self.in_features
        if not x.is_cpu or x.dim() < 3 or rows < 128 or rows * self.weight.numel() < _WORTHWHILE:
            return super().forward(x)
        pixels = x.reshape(1, rows, 1, self.in_features).permute(0, 3, 1, 2)  # channels-last, without a copy
        # Dilating one tap changes nothing, but keeps PyTorch from falling back on MKL when it has one thread.
        output = F.conv2d(pixels, self.weight[:, :, None, None], self.bias, dilation=2)
        return output.permute(0, 2, 3, 1).reshape(*x.shape[:-1], self.out_features)


def choose_kernels(model: nn.Module) -> None:
    """MKL leaves AVX-512 unused on AMD processors, where oneDNN multiplies matrices nearly twice as fast."""
    processor = torch.cpu.get_capabilities()
    if "AMD" in processor.get("cpu_name", "") and processor.get("avx512_f") and torch.backends.mkldnn.is_available():
        for layer in model.modules():
            if type(layer) is nn.Linear and layer.weight.is_cpu:
                layer.__class__ = _OneDnnLinear
