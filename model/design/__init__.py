"""The Design: the one hand-off between learning and everything after it."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from sparserx.model.arrays import FloatArray, IntArray, join_parts
from sparserx.model.atomic import check_output, replacing
from sparserx.model.design import paths
from sparserx.model.design.adc import Adc
from sparserx.model.design.arithmetic import limits
from sparserx.model.design.base import Record
from sparserx.model.design.codec import HEADER, Codec
from sparserx.model.design.compression import MAX_SAMPLES
from sparserx.model.design.core import Core
from sparserx.model.design.front_end import Filter, FrontEnd
from sparserx.model.design.signal import Prior, Problem, Signal
from sparserx.model.design.storage import read_record, record_text
from sparserx.model.errors import InputError
from sparserx.model.levels import NEAREST_RAIL, NO_RAIL

__all__ = [
    "Adc",
    "Codec",
    "Core",
    "Design",
    "Filter",
    "FrontEnd",
    "Kind",
    "Prior",
    "Problem",
    "Signal",
]

Kind = Literal["sparse", "decimation", "coded", "matrix"]


class Design(Record):
    """Every integer that the hardware needs, their float originals, and where they came from."""

    name: str
    adc: Adc
    signal: Signal
    front_end: FrontEnd | None
    """The long filter of a `sparse` or `decimation` design."""
    core: Core | None
    """Absent from a `decimation` design, and from a `coded` one with a bit budget."""
    codec: Codec | None = Field(default=None, json_schema_extra={"format": 2})
    """The filter bank, the entropy coder and the decoder of a `coded` design."""
    provenance: dict[str, Any] = Field(default_factory=dict)
    _file: Path | None = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        signal, front_end, core = self.signal, self.front_end, self.core
        if sum(part is not None for part in (front_end, self.codec, signal.matrix)) != 1:
            raise ValueError("a design has one of a front end, a codec and a matrix")
        if core and (core.form == "banded") != (self.codec is not None):
            raise ValueError("a core is banded exactly when the design has a codec")
        if core and self.codec and self.codec.coder.most_bytes:
            raise ValueError("a design with a bit budget has no core")
        if signal.samples > MAX_SAMPLES:
            raise ValueError(f"signal.samples is over the limit of {MAX_SAMPLES}")
        if signal.prior.echoes > MAX_SAMPLES:
            raise ValueError(f"signal.prior.echoes is over the limit of {MAX_SAMPLES}")
        if front_end is not None and front_end.filter.outputs > MAX_SAMPLES:
            raise ValueError(f"front_end.filter.outputs is over the limit of {MAX_SAMPLES}")
        pairs = {}
        if self.adc.gate is not None:
            pairs["adc.gate"] = self.adc.gate[1] - self.adc.gate[0], signal.samples
        if front_end is not None:
            pairs["front_end.filter.samples"] = front_end.filter.samples, signal.samples
            pairs["front_end.input_bits"] = front_end.input_bits, self.adc.bits
            pairs["the length of front_end.offset"] = front_end.parts, signal.parts
        if self.codec is not None:
            pairs["codec.bank.samples"] = self.codec.bank.samples, signal.samples
            pairs["codec.bank.input_bits"] = self.codec.bank.input_bits, self.adc.bits
            pairs["the length of codec.bank.offset"] = self.codec.bank.parts, signal.parts
        if core is not None:
            pairs["core.inputs"] = core.inputs, self.outputs
            pairs["core.input_bits"] = core.input_bits, self.output_bits
            pairs["core.positions"] = core.positions, signal.positions
            if band := core.schedule.band:
                pairs["core.model"] = core.model.shape[0], signal.samples
                pairs["core.schedule.band"] = (
                    len(signal.require_pulse()[band.first :][: band.length]),
                    band.length,
                )
            pairs["core.parts"] = core.parts, signal.parts
        for name, (found, needed) in pairs.items():
            if found != needed:
                raise ValueError(f"{name} gives {found} where the other parts need {needed}")
        return self

    @property
    def kind(self) -> Kind:
        """How frames become words and come back. It follows from the parts, and is not stored."""
        if self.front_end is None:
            return "coded" if self.codec else "matrix"
        return "sparse" if self.signal.autocovariance is None else "decimation"

    def require_front_end(self) -> FrontEnd:
        """The front end, for work that needs one."""
        if self.front_end is None:
            raise InputError(f"a {self.kind} design has no long filter with fixed outputs")
        return self.front_end

    def require_codec(self) -> Codec:
        """The filter bank and the coder, for work that needs them."""
        if self.codec is None:
            raise InputError(f"a {self.kind} design sends words of fixed length, and no code")
        return self.codec

    def require_core(self) -> Core:
        """The core, for work that needs one."""
        if self.core is None:
            raise InputError(f"this {self.kind} design has no core; use the host decoder")
        return self.core

    @property
    def offset(self) -> IntArray:
        """(parts,): the baseline that the front end removes, in ADC codes."""
        front_end = self.codec.bank if self.codec else self.front_end
        return front_end.offset if front_end else np.zeros(self.signal.parts, np.int64)

    @property
    def rails(self) -> tuple[float, float]:
        """The offset-free codes at which the ADC clips, or at which the training frames did."""
        low, high = limits(self.adc.bits)
        low, high = low - int(self.offset.min()), high - int(self.offset.max())
        if self.adc.source and -low < NEAREST_RAIL * self.signal.noise_rms:
            low = -int(NO_RAIL)
        background = self.signal.background
        seen = background.rails if background and background.rails else (low, high)
        return float(max(low, seen[0])), float(min(high, seen[1]))

    @property
    def outputs(self) -> int:
        """Words that a decoder receives for each frame."""
        if self.codec:
            return HEADER + self.codec.words // self.signal.parts
        return self.front_end.filter.outputs if self.front_end else self.signal.samples

    @property
    def output_bits(self) -> int:
        """The length of those words."""
        if self.codec:
            return self.codec.coder.word_bits
        return self.front_end.output_bits if self.front_end else self.adc.bits

    @property
    def bits_per_frame(self) -> float:
        """Those of the words, or the mean length of the training frames' codes."""
        if self.codec:
            return self.codec.mean_bits
        return self.outputs * self.output_bits * self.signal.parts

    @property
    def stored_bits(self) -> int:
        """The memory that the taps and the core's tables take."""
        if self.codec:
            return self.codec.stored_bits
        taps = self.front_end.taps.size * self.front_end.tap_bits if self.front_end else 0
        return taps + (self.core.table_bits if self.core else 0)

    @cached_property
    def problem(self) -> Problem:
        """From echoes, in ADC codes, to the words that a decoder receives."""
        return Problem.of(self.signal, self.front_end.matrix if self.front_end else None)

    def offset_free(self, codes: IntArray) -> FloatArray:
        """(frames, samples) floats from (frames, samples, parts) codes, without the baseline."""
        return join_parts(codes - self.offset)

    def __repr__(self) -> str:
        signal, core = self.signal, self.core
        solver = f"{core.form}-form core, up to {core.iterations} iterations" if core else "no core"
        sent = f"{self.outputs} words of {self.output_bits} bits"
        if self.codec:
            sent = f"a code of about {self.bits_per_frame:.0f} bits"
        return (
            f"<Design {self.name!r}: {self.kind}, {'I/Q' if signal.parts == 2 else 'real'}\n"
            f"  {signal.samples} samples of {self.adc.bits} bits -> {sent} -> "
            f"{signal.positions} positions\n"
            f"  {solver}>"
        )

    __str__ = __repr__

    @property
    def file(self) -> Path | None:
        """The one that it was loaded from."""
        return self._file

    @property
    def sources(self) -> list[Path]:
        """The captures, pulses and matrices that it was made from."""
        return paths.named_files(self.provenance)

    @property
    def files(self) -> list[Path]:
        """Its own file and its sources, which no command may write over."""
        return [*filter(None, [self._file]), *self.sources]

    def text(self, path: Path) -> str:
        """What `save` writes at `path`. Its sources are named from that file's folder."""
        provenance = paths.relative(self.provenance, path)
        return record_text(self.model_copy(update={"provenance": provenance}))

    def save(self, path: Path | str) -> None:
        """Write versioned JSON, atomically. The same design in one folder gives the same bytes."""
        check_output(path := Path(path), *self.sources)
        with replacing(path) as scratch:
            scratch.write_text(self.text(path), encoding="utf-8", newline="\n")

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a saved design. A damaged or newer file raises `InputError`."""
        design = read_record(path := Path(path), cls)
        design = design.model_copy(update={"provenance": paths.absolute(design.provenance, path)})
        design._file = path.resolve()
        return design
