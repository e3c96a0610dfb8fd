"""Images in the IDX format of MNIST and Fashion-MNIST."""

import gzip
import struct
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

_HEADER = struct.Struct(">4sIII")
_BYTES_IN_THREE_DIMENSIONS = b"\0\0\x08\x03"
_GZIP = b"\x1f\x8b"


def read_images(path: Path) -> pa.Array:
    """A list<float32> for each image, of grey levels from 0 to 1. The file may be gzipped."""
    content = path.read_bytes()
    try:
        content = gzip.decompress(content) if content.startswith(_GZIP) else content
    except (EOFError, gzip.BadGzipFile, zlib.error) as cause:
        raise ValueError(f"{path}: {cause}") from cause
    if len(content) < _HEADER.size or not content.startswith(_BYTES_IN_THREE_DIMENSIONS):
        raise ValueError(f"{path}: not an IDX file of images")
    _, count, height, width = _HEADER.unpack_from(content)
    pixels = pa.py_buffer(content)[_HEADER.size :]
    if len(pixels) == 0 or len(pixels) != count * height * width:
        raise ValueError(f"{path}: it declares {count} images of {height} x {width}, and holds {len(pixels)} pixels")

    levels = pa.Array.from_buffers(pa.uint8(), len(pixels), [None, pixels]).cast(pa.float32())
    starts = pa.array(range(0, len(pixels) + 1, height * width), pa.int32())
    return pa.ListArray.from_arrays(starts, pc.divide(levels, pa.scalar(255, pa.float32())))
