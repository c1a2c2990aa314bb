"""Decompressing with a bound on the result."""

import sys
import zlib

from snapshot.base import limits

ENCODINGS = ("gzip", "deflate", "zstd")


def decompress(data: bytes, encoding: str, limit: int) -> tuple[bytes, bytes]:
    """What the whole frames in `data` hold, and the start of an unfinished one. Raises ValueError."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    result = bytearray()
    while data:
        frame = zstd.ZstdDecompressor() if encoding == "zstd" else zlib.decompressobj(zlib.MAX_WBITS | 32)
        try:
            content = frame.decompress(data, limit + 1 - len(result))
        except (zstd.ZstdError, zlib.error) as error:
            raise ValueError(f"is not valid {encoding}: {error}") from None
        if len(result) + len(content) > limit:
            raise ValueError(f"expands past the size limit of {limits.size(limit)}")
        if not frame.eof:
            break
        result += content
        data = frame.unused_data
    return bytes(result), data
