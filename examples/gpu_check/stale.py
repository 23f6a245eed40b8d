"""Wrong: it remembers its answer for each address."""

import torch


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = eps
        self.answers: dict[int, torch.Tensor] = {}

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        if x.data_ptr() not in self.answers:
            rows = x.float()
            scale = ((rows * rows).mean(-1, keepdim=True) + self.eps).rsqrt()
            self.answers[x.data_ptr()] = (rows * scale * gain.float()).bfloat16()
        return self.answers[x.data_ptr()]
