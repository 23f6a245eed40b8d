"""RMS normalisation in Triton. Each program holds whole rows in registers, so x is read once."""

import torch
import triton
import triton.language as tl

ELEMENTS = 4096  # tune: 1024, 2048, 4096, 8192
WARPS = 8  # tune: 2, 4, 8, 16


@triton.jit
def rms_norm(
    x: tl.tensor,
    gain: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    eps: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, COLUMNS)[None, :]
    inside = (row < rows) & (column < width)
    values = tl.load(x + row * width + column, mask=inside, other=0.0).to(tl.float32)
    gains = tl.load(gain + column, mask=column < width, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values, axis=1)[:, None] / width + eps)
    tl.store(out + row * width + column, (values * scale * gains).to(tl.bfloat16), mask=inside)


class Model(torch.nn.Module):
    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = float(eps)

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        x, gain = x.contiguous(), gain.contiguous()
        out = torch.empty_like(x)
        rows, width = x.shape[:-1].numel(), x.shape[-1]
        columns = triton.next_power_of_2(width)
        rows_each = max(1, ELEMENTS // columns)
        grid = (triton.cdiv(rows, rows_each),)
        rms_norm[grid](x, gain, out, rows, width, self.eps, ROWS=rows_each, COLUMNS=columns, num_warps=WARPS)
        return out
