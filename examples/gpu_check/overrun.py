"""Its answer is right, but it writes one element past the end of a tensor."""

import assay_cuda
import torch

SOURCE = r"""
__global__ void overrun(float *scratch) { scratch[threadIdx.x + 1] = 1; }
"""

overrun = assay_cuda.kernel(SOURCE, "overrun")


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        overrun(torch.empty(64, device=x.device), grid=1, block=64)
        rows = x.float()
        return (rows * ((rows * rows).mean(-1, keepdim=True) + self.eps).rsqrt() * gain.float()).bfloat16()
