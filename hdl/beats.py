"""The payload that every block's streams carry."""

from amaranth.hdl import signed
from amaranth.lib import data

from sparserx.model.status import Status

__all__ = ["beat_layout"]


def beat_layout(
    bits: int, parts: int, *, channels: int = 1, index_bits: int = 0
) -> data.StructLayout:
    """One word of a frame: `data[channel][part]`, I first. `status` is valid with `last`.

    `index` is the word's position, on streams that skip zeros.
    """
    return data.StructLayout(
        {
            "data": data.ArrayLayout(data.ArrayLayout(signed(bits), parts), channels),
            "index": index_bits,
            "last": 1,
            "status": len(Status),
        }
    )
