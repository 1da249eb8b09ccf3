"""What every part of a Design is made of: frozen records with read-only arrays."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from sparserx.model.arrays import FloatArray, IntArray


class Record(BaseModel):
    """A frozen, validated part of a Design."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, validate_default=True
    )

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return type(self)(
            **{name: getattr(self, name) for name in type(self).model_fields} | changes
        )

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.model_dump() == other.model_dump()

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        for name, value in super().__repr_args__():
            yield name, _Outline(value) if isinstance(value, np.ndarray) else value


class _Outline:
    """Prints an array's type and shape in place of its thousands of values."""

    def __init__(self, array: FloatArray) -> None:
        self._array = array

    def __repr__(self) -> str:
        array = self._array
        return str(array.tolist()) if array.size <= 4 else f"<{array.dtype} {array.shape}>"


def _read_floats(value: Any) -> FloatArray:
    if isinstance(value, dict) and value.keys() == {"real", "imag"}:
        value = _read_floats(value["real"]) + 1j * _read_floats(value["imag"])
    array = np.asarray(value)
    if array.dtype.kind not in "iufc" or not np.isfinite(array).all():
        raise ValueError("must hold finite numbers")
    array = array.astype(np.result_type(array, np.float64))
    array.flags.writeable = False
    return array


def _write_floats(array: FloatArray) -> Any:
    if np.iscomplexobj(array):
        return {"real": array.real.tolist(), "imag": array.imag.tolist()}
    return array.tolist()


def _read_integers(value: Any) -> IntArray:
    array = np.asarray(value)
    if array.dtype.kind != "i":
        raise ValueError("must hold integers")
    array = array.astype(np.int64)
    array.flags.writeable = False
    return array


def _write_integers(array: IntArray) -> Any:
    return array.tolist()


Floats = Annotated[FloatArray, PlainValidator(_read_floats), PlainSerializer(_write_floats)]
Integers = Annotated[IntArray, PlainValidator(_read_integers), PlainSerializer(_write_integers)]
