"""The fork server. It imports PyTorch once, then keeps one referee forked and waiting for the next job.

Every kernel's process descends from this one, so it reads only the settings: it holds no seed and no answer.
"""

import gc
import os
import traceback

from . import linux, referee
from .channel import Channel
from .settings import Settings


def main() -> None:
    channel = Channel()
    linux.adopt_orphans()
    # Collecting the imported objects would copy their pages in every child.
    gc.freeze()
    settings = Settings(**(channel.receive() or {}))
    channel.send({})
    while channel.is_open():
        child = os.fork()
        if child == 0:
            try:
                referee.serve(channel, settings)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        _, status = os.waitpid(child, 0)
        linux.kill_children()
        channel.send({"ended": linux.describe_exit(status)})


main()
