"""It writes to address zero, which ends its CUDA context."""

import assay_cuda
import torch

SOURCE = r"""
__global__ void crash(float *nowhere) { nowhere[threadIdx.x] = 1; }
"""

crash = assay_cuda.kernel(SOURCE, "crash")


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        crash(None, grid=1, block=64)
        rows = x.float()
        return (rows * ((rows * rows).mean(-1, keepdim=True) + self.eps).rsqrt() * gain.float()).bfloat16()
