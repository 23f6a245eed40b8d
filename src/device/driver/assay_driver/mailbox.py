"""One message at a time between the referee and a kernel's process, which is stopped whenever the referee looks."""

import mmap

_SIZE = 2**24
_HEADER = 4


class Mailbox:
    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _SIZE)

    def put(self, message: bytes) -> None:
        self._memory[: _HEADER + len(message)] = len(message).to_bytes(_HEADER, "little") + message

    def take(self) -> bytes:
        return self._memory[_HEADER : _HEADER + int.from_bytes(self._memory[:_HEADER], "little")]

    def close(self) -> None:
        self._memory.close()
