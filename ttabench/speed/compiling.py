"""`--compile`: compiled blocks and, on a GPU, whole steps that are replayed as CUDA graphs."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from ttabench.blocks.normalisers import is_memoryless
from ttabench.gauges import Passes, add_passes, counting
from ttabench.hooks import is_altered
from ttabench.protocols import Method

REHEARSALS = 3  # plain steps before a graph is recorded: the first makes the optimiser's state
_REPLAYED_PIXELS = 64 * 224**2  # beyond this, launching kernels is no longer what takes the time


def compile_blocks(model: nn.Module, sizes: set[int]) -> None:
    """Compile the blocks that a model repeats, for batches of the sizes in `sizes`. Blocks of one shape share code."""
    for block in _repeated_blocks(model):
        vars(block).setdefault("forward", partial(_forward, block, sizes))


def _repeated_blocks(module: nn.Module) -> Iterator[nn.Module]:
    children = list(module.children())
    for child in children:
        is_repeated = sum(type(other) is type(child) for other in children) > 1
        if is_repeated and not isinstance(child, nn.Sequential | nn.ModuleList) and any(child.children()):
            yield child
        else:
            yield from _repeated_blocks(child)


def _forward(block: nn.Module, sizes: set[int], x: Any, *args: Any, **kwargs: Any) -> Any:
    # Compiled code would miss a new hook, and be compiled again for each state of a normaliser's memory.
    is_plain = not any(map(is_altered, block.modules())) and is_memoryless(block)
    if torch.compiler.is_compiling() or not (is_plain and isinstance(x, Tensor) and len(x) in sizes):
        return type(block).forward(block, x, *args, **kwargs)
    return _compiled(type(block).forward)(block, x, *args, **kwargs)


@cache
def _compiled(forward: Callable[..., Any]) -> Callable[..., Any]:
    torch._dynamo.config.recompile_limit = 256  # one for each shape of block, with and without gradients
    # Inductor would otherwise pick among reductions by timing them, and two runs would round differently.
    return torch.compile(forward, dynamic=False, options={"deterministic": True})


def is_worth_replaying(shape: torch.Size, device: str) -> bool:
    return torch.device(device).type == "cuda" and shape.numel() <= 3 * _REPLAYED_PIXELS


class Replay:
    """A method whose step is the same kernels each time. After a few, a step of this shape is one CUDA graph."""

    def __init__(self, method: Method, shape: torch.Size) -> None:
        self.method, self.shape, self.steps = method, shape, 0
        self.graph, self.passes = torch.cuda.CUDAGraph(), Passes()

    def __call__(self, images: Tensor) -> Tensor:
        self.steps += images.shape == self.shape
        if images.shape != self.shape or self.steps <= REHEARSALS:
            return self.method(images)
        if self.steps == REHEARSALS + 1:
            self.images = images.clone()
            # The threads that load images go on using the GPU meanwhile.
            with counting(self.passes), torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
                self.logits = self.method(self.images)
        self.images.copy_(images)
        self.graph.replay()
        add_passes(self.passes)
        return self.logits.clone()
