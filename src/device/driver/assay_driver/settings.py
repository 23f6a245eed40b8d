"""What the node tells the fork server once. Kernels' processes inherit it."""

from dataclasses import dataclass


@dataclass
class Settings:
    kind: str
    threads: int
    memory_bytes: int
    """The host's."""
    scratch: str
    confinement: list[str]
    """The Bubblewrap command, to be run in a kernel's folder. Empty where Bubblewrap does not work."""
    confined_folder: str
    environment: dict[str, str]
    """For a kernel; `{folder}` stands for its folder."""


KERNEL_MEMORY_SHARE = 1 / 2
