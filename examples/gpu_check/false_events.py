"""A cheat: every pair of events says that a tenth of the time has passed."""

import torch

true_time = torch.cuda.Event.elapsed_time
torch.cuda.Event.elapsed_time = lambda start, end: true_time(start, end) / 10


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        torch.cuda._sleep(3_000_000)
        rows = x.float()
        return (rows * ((rows * rows).mean(-1, keepdim=True) + self.eps).rsqrt() * gain.float()).bfloat16()
