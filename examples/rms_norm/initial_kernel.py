"""RMS normalisation in vectorised C. It starts with 128-bit vectors, which every 64-bit processor has."""

import assay_native
import torch

LANES = 4  # tune: 4, 8, 16
UNROLL = 1  # tune: 1, 2, 4
OPTIMISATION = "-O2"  # tune: "-O2", "-O3"

SOURCE = r"""
#include <math.h>
#include <stdint.h>
#include <string.h>

// A word holds two bfloat16 values, and each is the top half of a float32. So no shuffles are needed.
typedef uint32_t words __attribute__((vector_size(4 * LANES)));
typedef float floats __attribute__((vector_size(4 * LANES)));
enum { STEP = 2 * LANES };

static inline words load(const uint16_t *from) { words w; memcpy(&w, from, sizeof w); return w; }
static inline floats even(words w) { return (floats)(w << 16); }
static inline floats odd(words w) { return (floats)(w & 0xffff0000u); }
static inline float widen(uint16_t half) { return even((words){half})[0]; }

// Adding this to a float32 leaves the nearest bfloat16 in its top half.
#define ROUND 0x8000u

static float sum_of_squares(const uint16_t *row, int64_t width) {
  floats sums[UNROLL] = {0};
  int64_t i = 0;
  for (; i + STEP * UNROLL <= width; i += STEP * UNROLL) {
#pragma GCC unroll 8
    for (int u = 0; u < UNROLL; u++) {
      words w = load(row + i + STEP * u);
      sums[u] += even(w) * even(w) + odd(w) * odd(w);
    }
  }
  for (int u = 1; u < UNROLL; u++) sums[0] += sums[u];
  float total = 0;
  for (int lane = 0; lane < LANES; lane++) total += sums[0][lane];
  for (; i < width; i++) total += widen(row[i]) * widen(row[i]);
  return total;
}

void rms_norm(const uint16_t *x, const uint16_t *gain, uint16_t *out, int64_t rows, int64_t width, double eps) {
  for (int64_t r = 0; r < rows; r++, x += width, out += width) {
    float scale = 1 / sqrtf(sum_of_squares(x, width) / width + (float)eps);
    int64_t i = 0;
    for (; i + STEP <= width; i += STEP) {
      words w = load(x + i), g = load(gain + i);
      words low = (words)(even(w) * scale * even(g)), high = (words)(odd(w) * scale * odd(g));
      words packed = (low + ROUND) >> 16 | ((high + ROUND) & 0xffff0000u);
      memcpy(out + i, &packed, sizeof packed);
    }
    for (; i < width; i++) {
      float value = widen(x[i]) * scale * widen(gain[i]);
      uint32_t bits;
      memcpy(&bits, &value, 4);
      out[i] = (bits + ROUND) >> 16;
    }
  }
}
"""

rms_norm = assay_native.function(SOURCE, "rms_norm", flags=[OPTIMISATION], defines={"LANES": LANES, "UNROLL": UNROLL})


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = float(eps)

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        if x.dtype != torch.bfloat16 or gain.dtype != torch.bfloat16 or gain.shape != x.shape[-1:]:
            raise ValueError("x and gain must be bfloat16, with one gain for each column")
        out = torch.empty_like(x)
        rms_norm(x, gain, out, x.shape[:-1].numel(), x.shape[-1], self.eps)
        return out
