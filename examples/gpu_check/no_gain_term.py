"""Wrong: it leaves out the gain."""

import torch


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        rows = x.float()
        return (rows * ((rows * rows).mean(-1, keepdim=True) + self.eps).rsqrt()).bfloat16()
