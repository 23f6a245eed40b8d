import torch


class Model(torch.nn.Module):
    """Scales each row to a root mean square of one, then by a gain for each column. Sums are taken in float32."""

    def __init__(self, eps: float) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        rows = x.float()
        mean_square = (rows * rows).mean(-1, keepdim=True)
        return (rows * (mean_square + self.eps).rsqrt() * gain.float()).bfloat16()
