"""The container: a ZIP archive of one JSON document and the NumPy arrays that it names."""

import io
import json
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from optframe.numerics.algebra import Array

DOCUMENT = "result.json"

# Members are written uncompressed. Another tool may have packed them, but not into a bomb.
_MOST_EXPANSION = 100
_NPY_VERSION = 1, 0


def write_archive(path: Path, document: dict[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write a new file beside `path` and rename it, so that `path` is never half written."""
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, draft)
            with zipfile.ZipFile(file, "w") as archive:
                text = json.dumps(document, allow_nan=False, indent=1)
                archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
                for name, array in arrays.items():
                    with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                        npy.write_array(member, array, _NPY_VERSION, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read_member(archive: zipfile.ZipFile, name: str, file_size: int) -> bytes:
    """Return a member's bytes, which ZIP checks against their checksum."""
    if (size := archive.getinfo(name).file_size) > _MOST_EXPANSION * file_size:
        raise ValueError(f"{name} would expand to {size} bytes")
    with archive.open(name) as member:
        return member.read(size)


def parsed_array(content: bytes) -> Array:
    """Return the array in a `.npy` member, without trusting its header with an allocation."""
    stream = io.BytesIO(content)
    if (version := npy.read_magic(stream)) != _NPY_VERSION:
        raise ValueError(f"an array has the .npy version {version}")
    shape, by_columns, dtype = npy.read_array_header_1_0(stream)
    if dtype.hasobject:
        raise ValueError("an array holds pickled objects")
    entries = np.frombuffer(content, dtype, offset=stream.tell())
    if len(entries) != math.prod(shape):
        raise ValueError(f"an array of shape {shape} has {len(entries)} entries")
    return entries.reshape(shape, order="F" if by_columns else "C").astype(dtype.newbyteorder("="))
