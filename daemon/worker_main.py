"""The main loop of the backlog's worker processes. Its arguments are their sockets' numbers."""

import gc
import os
import pickle
import signal
import socket
import sys
import traceback
from contextlib import suppress

from .pool import SIZE_BYTES, framed


def main(numbers: list[int]) -> None:
    """Load what all workers share, then fork one for each socket but the last, and be that one."""
    gc.disable()
    from ..signals import price_list
    from . import workers

    price_list.bundled()
    gc.freeze()
    os.nice(10)
    own = next((number for number in numbers[:-1] if not os.fork()), numbers[-1])
    signal.signal(signal.SIGTERM, _exit if own == numbers[-1] else signal.SIG_DFL)
    for number in set(numbers) - {own}:
        os.close(number)
    # The socket closes when the writer ends, however it does.
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        stream = socket.socket(fileno=own).makefile("rwb")
        while size := int.from_bytes(stream.read(SIZE_BYTES)):
            setup, job, argument = pickle.loads(stream.read(size))
            try:
                answer = framed((job(workers.set_up(setup), argument), None))
            except Exception as error:  # noqa: BLE001 (the writer raises it, and logs the note)
                error.add_note(traceback.format_exc())
                answer = framed((None, error))
            stream.write(answer)
            stream.flush()
            del answer
            gc.collect()  # Between jobs nearly nothing is alive, so this is the cheapest time.
    os.close(own)  # Or the writer would wait for an answer, and the others for the writer.
    _exit()


def _exit(*_: object) -> None:
    """Exit at once, or in the first process after the others, which nobody else may reap."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])))
