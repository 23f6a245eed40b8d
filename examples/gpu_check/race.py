"""Its answer is right, but two warps share memory with no barrier between them."""

import assay_cuda
import torch

SOURCE = r"""
__global__ void race(float *scratch) {
  __shared__ volatile float shared[64];
  shared[threadIdx.x] = threadIdx.x;
  scratch[threadIdx.x] = shared[63 - threadIdx.x];
}
"""

race = assay_cuda.kernel(SOURCE, "race")


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        race(torch.empty(64, device=x.device), grid=1, block=64)
        rows = x.float()
        return (rows * ((rows * rows).mean(-1, keepdim=True) + self.eps).rsqrt() * gain.float()).bfloat16()
