import torch


def _make_inputs(rows: int, width: int) -> dict[str, torch.Tensor]:
    # Rows differ in size, so a kernel that mixes them up, or skips the sum, is caught.
    x = torch.randn(rows, width) * (0.25 + 4 * torch.rand(rows, 1))
    return {"x": x.bfloat16(), "gain": (0.5 + torch.rand(width)).bfloat16()}
