"""Values on their way between a laptop and the server: MessagePack, compressed with Zstandard.

Nothing is unpickled. What arrives is checked against the type that is expected of it.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import cache
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any

import imagecodecs
import msgpack
import numpy as np
import shapely
from pydantic import ConfigDict, TypeAdapter

from dubito.errors import DubitoError
from dubito.service.use_case import UseCase
from dubito.study.records import StoredImage

PROTOCOL = 3
"""Raise it with any change to what a use case takes or gives."""
VERSION = f"{version('dubito')} (protocol {PROTOCOL})"
VERSION_HEADER, JOURNAL_HEADER = "Dubito-Version", "Dubito-Journal"
MAX_REQUEST_BYTES = 16_000_000
MAX_UNPACKED_REQUEST_BYTES = 200_000_000
MAX_ANSWER_BYTES = 1_000_000_000
_ARRAY, _GEOMETRY = 1, 2
_SIZE_BYTES = 8
_CONFIG = ConfigDict(arbitrary_types_allowed=True)


class MalformedError(DubitoError):
    def __init__(self, words: str = "Dubito could not read what was sent to it.") -> None:
        super().__init__(words)


def encode(value: object) -> bytes:
    """Its size once unpacked comes first, so that too large a one is refused unread."""
    packed = msgpack.packb(value, default=_plain, datetime=True)
    return len(packed).to_bytes(_SIZE_BYTES) + bytes(imagecodecs.zstd_encode(packed, level=1))


def decode(content: bytes, kind: Any, limit_bytes: int = MAX_ANSWER_BYTES) -> Any:
    if (size := int.from_bytes(content[:_SIZE_BYTES])) > limit_bytes:
        raise MalformedError(f"At most {limit_bytes // 10**6} MB can be sent at a time.")
    try:
        packed = imagecodecs.zstd_decode(content[_SIZE_BYTES:], out=size)
        plain = msgpack.unpackb(packed, ext_hook=_special, strict_map_key=False, timestamp=3)
        return as_type(plain, kind)
    except Exception as error:  # The decoders raise every kind of error on damaged input.
        raise MalformedError from error


def decode_arguments(content: bytes, use_case: UseCase) -> dict[str, Any]:
    plain = decode(content, dict[str, Any], MAX_UNPACKED_REQUEST_BYTES)
    parameters = use_case.signature.parameters
    if plain.keys() != parameters.keys():
        raise MalformedError
    try:
        return {name: as_type(plain[name], p.annotation) for name, p in parameters.items()}
    except (ValueError, TypeError) as error:
        raise MalformedError from error


def as_type(plain: object, kind: Any) -> Any:
    return adapter_for(kind).validate_python((plain,))[0]


@cache
def adapter_for(kind: Any) -> TypeAdapter[Any]:
    """Of a tuple around it, since a dataclass by itself takes no configuration."""
    return TypeAdapter(tuple[kind], config=_CONFIG)


def _plain(value: Any) -> Any:
    """A path has no plain form, so none can leave by mistake."""
    if isinstance(value, StoredImage):
        file = _fields_of(replace(value.file, remote_id=value.id))
        return _fields_of(value) | {"file": file | {"path": str(PurePosixPath("/", value.name))}}
    if is_dataclass(value):
        return _fields_of(value)
    if isinstance(value, np.ndarray):
        layout = np.lib.format.dtype_to_descr(value.dtype), value.shape
        return msgpack.ExtType(_ARRAY, msgpack.packb((*layout, value.tobytes())))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, shapely.Geometry):
        return msgpack.ExtType(_GEOMETRY, value.wkb)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent.")


def _fields_of(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value) if field.init}


def _special(code: int, content: bytes) -> object:
    if code == _GEOMETRY:
        return shapely.from_wkb(content)
    if code != _ARRAY:
        raise ValueError(code)
    layout, shape, values = msgpack.unpackb(content, use_list=False)
    described: Any = layout if isinstance(layout, str) else list(layout)
    dtype = np.lib.format.descr_to_dtype(described)
    return np.frombuffer(values, dtype).reshape(shape).copy()
