"""Muon (Jordan et al.): momentum, orthogonalised. torch's own takes no convolution kernels."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Steps are scaled to the size of Adam's, so that both take the same learning rate.

    Weights of one shape are stepped together, or a GPU would wait on thousands of tiny kernels.
    """

    MOMENTUM = 0.95
    DECAY = 0.05

    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        super().__init__(parameters, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in group["params"]:
            by_shape[weight.shape].append(weight)
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        torch._foreach_mul_(group["params"], 1 - group["lr"] * self.DECAY)
        for weights in by_shape.values():
            gradients = [weight.grad for weight in weights]
            momenta = [self.state[weight]["momentum"] for weight in weights]
            torch._foreach_lerp_(momenta, gradients, 1 - self.MOMENTUM)
            ahead = torch.stack(torch._foreach_lerp(gradients, momenta, self.MOMENTUM))  # [weight, output, ...]
            updates = _orthogonalised(ahead.flatten(2))
            size = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
            torch._foreach_sub_(weights, updates.reshape(ahead.shape).unbind(), alpha=size)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.7750, alpha=2.0315), matrices, beta=3.4445)
    return matrices
