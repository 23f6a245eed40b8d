"""RMS normalisation in CUDA C++, with one block for each row."""

import assay_cuda
import torch

THREADS = 256  # tune: 64, 128, 256, 512
PACK = 8  # tune: 2, 4, 8

SOURCE = r"""
#include <cuda_bf16.h>

// Aligned to its own size, so that one instruction moves it.
template <int N> struct alignas(2 * N) Pack { __nv_bfloat16 at[N]; };

__device__ float block_sum(float value) {
  __shared__ float by_warp[THREADS / 32];
  for (int lanes = 16; lanes > 0; lanes /= 2) value += __shfl_xor_sync(0xffffffff, value, lanes);
  if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < THREADS / 32; warp++) total += by_warp[warp];
  return total;
}

template <int N>
__global__ void __launch_bounds__(THREADS)
rms_norm(const Pack<N> *__restrict__ x, const Pack<N> *__restrict__ gain, Pack<N> *__restrict__ out, int width,
         float eps) {
  const int packs = width / N;
  x += (size_t)blockIdx.x * packs;
  out += (size_t)blockIdx.x * packs;

  float squares = 0;
  for (int i = threadIdx.x; i < packs; i += THREADS) {
    const Pack<N> values = x[i];
    for (int k = 0; k < N; k++) squares += __bfloat162float(values.at[k]) * __bfloat162float(values.at[k]);
  }
  const float scale = rsqrtf(block_sum(squares) / width + eps);

  for (int i = threadIdx.x; i < packs; i += THREADS) {
    const Pack<N> values = x[i], gains = gain[i];
    Pack<N> result;
    for (int k = 0; k < N; k++)
      result.at[k] = __float2bfloat16(__bfloat162float(values.at[k]) * scale * __bfloat162float(gains.at[k]));
    out[i] = result;
  }
}
"""

packed = assay_cuda.kernel(SOURCE, f"rms_norm<{PACK}>", defines={"THREADS": THREADS})
one_by_one = assay_cuda.kernel(SOURCE, "rms_norm<1>", defines={"THREADS": THREADS})


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = float(eps)

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        if x.dtype != torch.bfloat16 or gain.dtype != torch.bfloat16 or gain.shape != x.shape[-1:]:
            raise ValueError("x and gain must be bfloat16, with one gain for each column")
        out = torch.empty_like(x)
        width = x.shape[-1]
        is_aligned = (2 * width | x.data_ptr() | gain.data_ptr()) % (2 * PACK) == 0
        launch = packed if is_aligned else one_by_one
        launch(x, gain, out, width, self.eps, grid=x.shape[:-1].numel(), block=THREADS)
        return out
