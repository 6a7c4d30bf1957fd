"""Reads cell arrays, strings and numeric arrays from a level 5 MAT-file.

SciPy's reader would add 143 MiB to the lite install. A file is a header and
a sequence of data elements, each a type, a byte count and the data; a matrix
element holds further elements (MathWorks, *MAT-File Format*, chapter 1).
"""

import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

_HEADER_SIZE = 128
# The last four bytes of the header: version 0x0100 and the byte order.
_LITTLE_ENDIAN_LEVEL_5 = b'\x00\x01IM'
_TAG = struct.Struct('<II')
# Data element types.
_MATRIX, _COMPRESSED = 14, 15
_DTYPES = {
    **{1: 'i1', 2: 'u1', 3: '<i2', 4: '<u2', 5: '<i4', 6: '<u4'},
    **{7: '<f4', 9: '<f8', 12: '<i8', 13: '<u8'},
}
_ENCODINGS = {2: 'latin-1', 4: 'utf-16-le', 16: 'utf-8', 17: 'utf-16-le'}
# Array classes.
_CELL_CLASS, _CHAR_CLASS, _NUMERIC_CLASSES = 1, 4, range(6, 16)


def read_mat_variables(path: str | Path, names: Collection[str]) -> list[Any]:
    """Return the variables in the order of ``names``.

    A cell array becomes a flat list in column-major order, a character array
    a string, and a real numeric array a read-only array of the stored type.

    Raises:
        ValueError: If the file is damaged or of another version, or a
            variable is missing or of another class.
    """
    contents = Path(path).read_bytes()
    if contents[_HEADER_SIZE - 4 : _HEADER_SIZE] != _LITTLE_ENDIAN_LEVEL_5:
        raise ValueError('not a little-endian MAT-file of version 5 to 7')
    variables = {}
    try:
        for data_type, data in _split_elements(contents[_HEADER_SIZE:]):
            if data_type == _COMPRESSED:
                [(data_type, data)] = _split_elements(zlib.decompress(data))
            _, _, (_, name), *_ = _split_elements(data)
            if data_type == _MATRIX and name.decode() in names:
                variables[name.decode()] = _parse_matrix(data)
    except (LookupError, RecursionError, struct.error, zlib.error) as error:
        raise ValueError(f'damaged MAT-file: {error}') from None
    if missing_names := [name for name in names if name not in variables]:
        raise ValueError(f'no variable {", ".join(missing_names)}')
    return [variables[name] for name in names]


def _split_elements(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the data of each consecutive data element."""
    offset = 0
    while offset < len(data):
        data_type, size = _TAG.unpack_from(data, offset)
        if data_type >> 16:
            # The small format holds the tag and the data in 8 bytes.
            data_type, size = data_type & 0xFFFF, data_type >> 16
            start, offset = offset + 4, offset + 8
        else:
            padding = 0 if data_type == _COMPRESSED else -size % 8
            start, offset = offset + 8, offset + 8 + size + padding
        if start + size > len(data):
            raise ValueError('truncated MAT-file')
        yield data_type, data[start : start + size]


def _parse_matrix(data: bytes) -> Any:
    if not data:  # MATLAB writes an unassigned cell as an empty element.
        return np.empty((0, 0))
    (_, flags), (_, dimensions), _, *parts = _split_elements(data)
    array_class = flags[0]
    if array_class == _CELL_CLASS:
        return [_parse_matrix(cell) for _, cell in parts]
    if array_class not in (_CHAR_CLASS, *_NUMERIC_CLASSES) or len(parts) != 1:
        raise ValueError(f'unsupported MATLAB array of class {array_class}')
    [(data_type, values)] = parts
    if array_class == _CHAR_CLASS:
        return values.decode(_ENCODINGS[data_type])
    shape = struct.unpack(f'<{len(dimensions) // 4}i', dimensions)
    return np.frombuffer(values, _DTYPES[data_type]).reshape(shape, order='F')
