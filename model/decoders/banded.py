"""The float network of a banded core, which finds the echoes in a `coded` design's words.

    waveform = inverse bank (words)
    e        = back * (waveform - pulse * u)

Every product is a short filter, so its work grows only with the frame's length.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from sparserx.model.arrays import FloatArray, split_parts
from sparserx.model.decoders import Decoded, Decoder
from sparserx.model.decoders.core import with_background
from sparserx.model.decoders.sl0 import Network, State, run_network, single
from sparserx.model.decoders.synthesis import Synthesiser
from sparserx.model.design import Codec, Design, Signal
from sparserx.model.design.schedule import Band, Schedule
from sparserx.model.design.tables import Repeat

__all__ = ["BandedDecoder", "BandedNetwork"]


def _repeats(signal: Signal, band: Band) -> tuple[Repeat, Repeat]:
    """Where the model's taps lie, which are the pulse's in reverse, and those of the way back."""
    overhang = (len(signal.require_pulse()) - 1) * (signal.edges == "cut")
    samples, positions, width = signal.samples, signal.positions, len(band.back)
    first = overhang - band.first - band.length + 1
    middle = band.first + band.length // 2 - overhang
    return (
        Repeat(rows=samples, columns=positions, period=1, width=band.length, first=first),
        Repeat(rows=positions, columns=samples, period=1, width=width, first=middle - width // 2),
    )


def _filtered(rows: Tensor, taps: Tensor, repeat: Repeat) -> Tensor:
    """Each of the (frames, columns) rows times a banded table."""
    # As in `Table.times`, a small dense table slides along, since BLAS is fastest at that.
    size = max(repeat.width, 16)
    blocks, width = -(-repeat.rows // size), size + repeat.width - 1
    after = repeat.first + (blocks - 1) * size + width - repeat.columns
    windows = torch.nn.functional.pad(rows, (-repeat.first, after)).unfold(1, width, size)
    block = torch.nn.functional.pad(taps, (size - 1, size - 1)).unfold(0, width, 1).flip(0)
    return (windows @ block.T).flatten(1)[:, : repeat.rows]


@dataclass(frozen=True)
class BandedNetwork(Network):
    """`model` and `back` hold one row of taps each, and `transform` is a single gain."""

    back: Tensor
    repeats: tuple[Repeat, Repeat]
    codec: Codec

    @classmethod
    def of_design(cls, design: Design, schedule: Schedule) -> Self:
        signal, codec, band = design.signal, design.require_codec(), schedule.require_band()
        pulse = signal.require_pulse()[band.first : band.first + band.length][::-1]
        kind = complex if signal.parts == 2 else float
        model, back = (single(torch.tensor(taps.astype(kind))) for taps in (pulse, band.back))
        return cls(
            transform=torch.tensor(1 / signal.prior.rms),
            model=model,
            back=back,
            weights=torch.ones(signal.positions),
            column_rms=torch.tensor(signal.prior.rms / codec.step),
            positive=schedule.positive,
            textbook=False,
            repeats=_repeats(signal, band),
            codec=codec,
        )

    def target(self, words: Tensor) -> Tensor:
        waveforms = Synthesiser(self.codec, network=False).signal(split_parts(words.numpy()))
        return torch.tensor(waveforms) * self.transform

    def misfit(self, state: State) -> Tensor:
        """(frames, samples): what the estimate leaves of the waveform."""
        return state.target - _filtered(state.estimate, self.model, self.repeats[0])

    def residual(self, state: State) -> Tensor:
        return _filtered(self.misfit(state), self.back, self.repeats[1])


class BandedDecoder(Decoder):
    """The banded core's network before it was quantised."""

    needs_core = True

    def solve(self, z: FloatArray) -> Decoded:
        design, schedule = self.design, self.design.require_core().schedule
        network = BandedNetwork.of_design(design, schedule)
        decoded = run_network(network, schedule, z, design.signal.prior.rms, self.steps)
        return with_background(decoded, design, split_parts(z))
