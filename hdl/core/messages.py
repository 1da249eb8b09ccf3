"""What the parts of an engine tell each other."""

from typing import Any

from amaranth.hdl import Module, Value, signed
from amaranth.lib import data

from sparserx.hdl.core.shape import CoreShape
from sparserx.model.design.arithmetic import LOG_BITS
from sparserx.model.design.core import COEFFICIENT_BITS, MAX_CURVES
from sparserx.model.status import Status

__all__ = ["Messages", "fields_of", "send"]


def fields_of(message: data.View) -> dict[str, Any]:
    """A message's fields by name, with each word as a list of its parts."""
    fields = {name: message[name] for name, _ in message.shape()}
    return {name: f if isinstance(f, Value) else list(f) for name, f in fields.items()}


def send(m: Module, message: data.View, source: Any, **others: Any) -> None:
    """Drive each field of a message from `others`, or else from `source`'s of the same name."""
    for name, field in fields_of(message).items():
        value = others[name] if name in others else getattr(source, name)
        pairs = zip(field, value, strict=True) if isinstance(field, list) else [(field, value)]
        m.d.comb += [target.eq(part) for target, part in pairs]


class Messages:
    """The layouts for one shape. A message with a `valid` field cannot be held up."""

    def __init__(self, shape: CoreShape) -> None:
        slot, index = shape.slot_bits, shape.index_bits
        count = range(max(*shape.columns, shape.lanes) + 1)
        word = data.ArrayLayout(signed(shape.core.word_bits), shape.core.parts)
        coefficient = signed(COEFFICIENT_BITS)
        a_pass = {"slot": slot, "table": 2, "half": 1}

        self.input = data.StructLayout({"valid": 1, "slot": slot, "index": index, "word": word})
        """A word of a frame that is being loaded."""
        self.start = data.StructLayout({"slot": slot, "level": LOG_BITS, "status": len(Status)})
        """A frame has been loaded."""
        self.job = data.StructLayout({**a_pass, "count": count, "clocks": count})
        """A pass over the `count` words in one `half` of a slot's list, taking `clocks` a block."""
        self.element = data.StructLayout(
            {"valid": 1, **a_pass, "index": index, "last": 1, "word": word, "saturated": 1}
        )
        """One row of a pass's result."""
        self.entry = data.StructLayout(
            {"valid": 1, "slot": slot, "half": 1, "place": index, "index": index, "word": word}
        )
        """A non-zero word for the next pass's list."""
        self.setup = data.StructLayout(
            {"valid": 1, "slot": slot, "first": 1}
            | dict.fromkeys(["rate", "decay", "carry"], coefficient)
            | {"threshold": signed(LOG_BITS + 3), "curve": range(MAX_CURVES)}
        )
        """A slot's next step. `threshold` is the logarithm at which its gain curve starts."""
        self.summary = data.StructLayout(
            {"valid": 1, **a_pass, "count": count, "echoes": count, "saturated": 1}
            | dict.fromkeys(["level", "moved", "peak"], LOG_BITS)
        )
        """A pass has ended."""
