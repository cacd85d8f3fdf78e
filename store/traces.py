"""The table `traces`: what a replay needs of each session."""

import zlib

import msgspec

from ..signals.trace import Trace

_DECODER = msgspec.msgpack.Decoder(Trace)


def pack(trace: Trace) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(trace), 1)


def unpack(packed: bytes) -> Trace:
    return _DECODER.decode(zlib.decompress(packed))
