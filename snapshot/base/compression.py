"""Decompressing with a bound on the result."""

import sys
import zlib
from types import ModuleType

from snapshot.base import limits

ENCODINGS = ("gzip", "deflate", "zstd")
_SLICE = 16 * 1024  # what follows a frame is copied, so all the rest at once would take quadratic time


def zstd() -> ModuleType:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def decompress(data: bytes, encoding: str, limit: int, used: int = 0) -> tuple[bytes, bytes]:
    """What the whole frames in `data` hold, and the start of an unfinished one. Raises ValueError.

    `used` is how much of `limit` earlier frames have taken.
    """
    result = bytearray()
    start = 0
    while start < len(data):
        frame = zstd().ZstdDecompressor() if encoding == "zstd" else zlib.decompressobj(zlib.MAX_WBITS | 32)
        whole, position = len(result), start
        while not frame.eof:
            if position == len(data):
                return bytes(result[:whole]), data[start:]
            part = data[position : position + _SLICE]
            position += len(part)
            try:
                result += frame.decompress(part, limit - used + 1 - len(result))
            except (zstd().ZstdError, zlib.error) as error:
                raise ValueError(f"is not valid {encoding}: {error}") from None
            if used + len(result) > limit:
                raise ValueError(f"expands past the size limit of {limits.size(limit)}")
        start = position - len(frame.unused_data)
    return bytes(result), b""
