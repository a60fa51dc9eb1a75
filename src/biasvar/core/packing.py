"""Named arrays and a JSON header as bytes: the stored form of partial statistics and of detail.

The layout is a version byte, the header's length in four bytes, the header, and then each array
in the header's order. Unlike a pickle, reading it runs nothing.
"""

import json
import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from biasvar.core.arrays import Array
from biasvar.core.errors import BiasvarError

_VERSION = 1
_PREFIX = struct.Struct("<BI")


def pack(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    text = json.dumps([header, layout]).encode()
    text += b" " * (-(_PREFIX.size + len(text)) % 8)
    buffers = (np.ascontiguousarray(array).reshape(-1).data for array in arrays.values())
    return b"".join([_PREFIX.pack(_VERSION, len(text)), text, *buffers])


def unpack(packed: bytes) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header, and read-only views of the arrays."""
    version, length = _PREFIX.unpack_from(packed)
    if version != _VERSION:
        raise BiasvarError(f"this was stored in format {version}, by a newer biasvar")
    offset = _PREFIX.size + length
    header, layout = json.loads(bytes(packed[_PREFIX.size : offset]))
    arrays = {}
    for name, dtype, shape in layout:
        arrays[name] = np.frombuffer(packed, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return header, arrays
