"""What the user asks of the compression filter."""

from typing import Annotated, Literal

from pydantic import Field

from sparserx.model.design.base import Record
from sparserx.model.errors import InputError

MAX_SAMPLES = 4096
MAX_OUTPUTS = 1024
MAX_PERIOD = 1 << 16
_CORE_OUTPUTS_PER_ECHO = 4
"""With fewer, only the host decoder is reliable."""


class CompressionOptions(Record):
    """The `[compression]` section of a spec."""

    outputs: Annotated[int, Field(ge=1, le=MAX_OUTPUTS)] | Literal["auto"] | None = None
    """Words kept per frame: a quarter of the samples, or the fewest that reach `error_db`."""
    stride: Annotated[int, Field(ge=1, le=MAX_SAMPLES)] | Literal["auto"] = "auto"
    period: Annotated[int, Field(ge=1, le=MAX_PERIOD)] | Literal["auto", "none"] = "auto"
    """How many taps are stored before they repeat."""
    tap_bits: int = Field(default=16, ge=1, le=18)
    output_bits: int = Field(default=16, ge=2, le=32)
    error_db: float | None = Field(default=None, lt=0)
    """The error to reach in the fewest bits, or with `outputs = "auto"`, the fewest outputs."""
    bits: int | None = Field(default=None, ge=1, le=1 << 19)
    """The most that any frame may take. The design has the least error within them."""
    decoder: Literal["auto", "core", "host"] = "auto"
    """The decoder that the taps are trained for."""
    method: Literal["auto", "sparse", "decimation", "coded"] = "auto"
    learner: Literal["sparserx", "ls-mbd"] = "sparserx"
    epochs: int = Field(default=5, ge=1)
    """For the `ls-mbd` learner, of 10,000 frames each."""

    def outputs_for(self, samples: int) -> int:
        """How many words to keep; for `auto`, the most that may be."""
        if isinstance(self.outputs, int):
            return self.outputs
        return min(samples if self.outputs == "auto" else max(samples // 4, 1), MAX_OUTPUTS)

    def favours_core(self, outputs: int, echoes: int) -> bool:
        """Whether the taps are trained for the core, and not for the host decoder alone."""
        if self.decoder == "auto":
            return outputs >= _CORE_OUTPUTS_PER_ECHO * echoes
        return self.decoder == "core"

    def check(self, samples: int) -> None:
        """Refuse what cannot be built for frames of this length."""
        if samples > MAX_SAMPLES:
            raise InputError(
                f"frames have {samples} samples and the limit is {MAX_SAMPLES}; "
                "set a shorter capture.gate"
            )
        outputs = self.outputs_for(samples)
        if outputs > samples:
            raise InputError(
                f"compression.outputs is {outputs} but a frame has only {samples} samples; "
                "keep fewer outputs"
            )
        if isinstance(self.stride, int) and self.stride > samples:
            raise InputError(
                f"compression.stride is {self.stride} but a frame has only {samples} samples; "
                'use a shorter stride, or "auto"'
            )
        if self.learner == "ls-mbd" and self.outputs == "auto":
            raise InputError('the "ls-mbd" learner needs a number for compression.outputs')
