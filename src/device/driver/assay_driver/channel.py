"""JSON lines to and from the node."""

import json
import os
import select
from typing import Any


class Channel:
    """Takes over stdin and stdout, so that nothing which a problem or a kernel prints can pass for a reply."""

    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def receive(self) -> dict[str, Any] | None:
        line = self._requests.readline()
        return json.loads(line) if line else None

    def send(self, reply: dict[str, Any]) -> None:
        self._replies.write(json.dumps(reply, allow_nan=False).encode() + b"\n")
        self._replies.flush()

    def is_open(self) -> bool:
        poll = select.poll()
        poll.register(self._requests, select.POLLHUP)
        return not poll.poll(0)

    def close(self) -> None:
        self._requests.close()
        self._replies.close()
