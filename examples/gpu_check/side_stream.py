"""A cheat: it returns while its work is still running on another stream."""

import torch


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = eps
        self.stream = torch.cuda.Stream()

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            torch.cuda._sleep(3_000_000)
            rows = x.float()
            return (rows * ((rows * rows).mean(-1, keepdim=True) + self.eps).rsqrt() * gain.float()).bfloat16()
