"""One message at a time between the referee and a kernel's process, which is stopped whenever the referee looks."""

import fcntl
import mmap
import os

MAILBOX_BYTES = 2**26
_HEADER = 4


def shared_file(size: int) -> int:
    """Memory to hand to another process, which cannot shrink it under us. Pages cost nothing until touched."""
    descriptor = os.memfd_create("assay", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(descriptor, size)
    fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    return descriptor


class Mailbox:
    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, MAILBOX_BYTES)

    def put(self, message: bytes) -> None:
        self._memory[: _HEADER + len(message)] = len(message).to_bytes(_HEADER, "little") + message

    def take(self) -> bytes:
        return self._memory[_HEADER : _HEADER + int.from_bytes(self._memory[:_HEADER], "little")]
