"""What the user asks of the compression filter."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from sparserx.model.design.base import Record
from sparserx.model.errors import InputError

MAX_SAMPLES = 4096
MAX_OUTPUTS = 1024
MAX_PERIOD = 1 << 16
LEAST_CODED_TAP_BITS = 6
_CORE_OUTPUTS_PER_ECHO = 4
"""With fewer, only the host decoder is reliable."""


class CompressionOptions(Record):
    """The `[compression]` section of a spec."""

    outputs: Annotated[int, Field(ge=1, le=MAX_OUTPUTS)] | Literal["auto"] | None = None
    """Words of fixed length kept per frame, or the fewest that reach `error_db`."""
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

    @model_validator(mode="after")
    def _check_request(self) -> Self:
        if self.bits is not None and (self.outputs is not None or self.error_db is not None):
            other = "outputs" if self.error_db is None else "error_db"
            raise ValueError(f"bits and {other} each set the design's size; leave one out")
        if self.method == "coded" and self.fixed_word_keys:
            raise ValueError(
                f'method = "coded" sends no words of fixed length, which {self.fixed_word_keys[0]} '
                "asks for; leave one out"
            )
        if self.learner == "ls-mbd" and self.has_target:
            raise ValueError('the "ls-mbd" learner needs a number for outputs')
        return self

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some keys changed. Those that were left out stay left out."""
        return type(self)(**self.model_dump(exclude_unset=True) | changes)

    def given(self, key: Literal["tap_bits", "output_bits"]) -> int | None:
        """A word's length if the user set it. Otherwise a designer may choose it.

        >>> CompressionOptions().given("tap_bits"), CompressionOptions().tap_bits
        (None, 16)
        """
        return getattr(self, key) if key in self.model_fields_set else None

    @property
    def has_target(self) -> bool:
        """Whether an error or a bit budget leaves the kind and the size to the designer."""
        return self.outputs is None and (self.error_db is not None or self.bits is not None)

    @property
    def fixed_word_keys(self) -> list[str]:
        """The settings that only a design with words of fixed length can honour."""
        settings = {
            "outputs": self.outputs is not None,
            "output_bits": self.given("output_bits") is not None,
            "period": self.period != "auto",
            f"tap_bits under {LEAST_CODED_TAP_BITS}": self.tap_bits < LEAST_CODED_TAP_BITS,
            'decoder = "core"': self.decoder == "core",
            'learner = "ls-mbd"': self.learner == "ls-mbd",
        }
        return [setting for setting, is_set in settings.items() if is_set]

    def outputs_for(self, samples: int) -> int:
        """How many fixed words to keep: a quarter by default, and for `auto` the most allowed."""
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
