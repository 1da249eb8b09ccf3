"""The front end of a coded design: a short filter bank, a step, a predictor and a range coder."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparserx.hdl.block import BlockPlan, Modelled
from sparserx.hdl.coded import timing
from sparserx.hdl.coded.engine import CodedFrontEnd
from sparserx.hdl.coded.sizing import choose_shape
from sparserx.model import link
from sparserx.model.arrays import IntArray
from sparserx.model.design import Design
from sparserx.model.link.wire import StreamFormat

__all__ = ["CodedFrontEnd", "CodedPlan"]


class CodedPlan(BlockPlan):
    """The smallest layout for the rate that is asked, or else the fastest for the multipliers."""

    name = "codec"

    def fit(self, budget: int | None, later_cycles: Callable[[int], int]) -> None:
        options = self.options.replace(multipliers=budget)
        self.shape, self.multipliers = choose_shape(self.design.require_codec(), options)
        shape = self.shape
        self.input = self._format(self.design.signal.samples, self.design.adc.bits)
        self.output = StreamFormat(beats=shape.sizes.longest_code, bits=8, parts=1, channels=1)
        self.codes, self.fold = shape.channels, timing.fold(shape)
        self.nominal_cycles = self.worst_case_cycles = timing.pulse_cycles(shape)
        self.delay = timing.latency(shape)
        self.layout = tuple(shape.sizes), shape.filter_clocks, tuple(map(tuple, shape.stages))

    def components(self) -> dict[str, Any]:
        return {self.name: CodedFrontEnd(self.shape, self.multipliers)}

    def model(self, design: Design, words: IntArray, status: IntArray) -> Modelled:
        stream = link.Stream(words, status)
        for stage in link.stages(design):
            stream = stage.encode(stream)
        return Modelled(*stream)

    def table(self, design: Design) -> IntArray:
        """Each band's taps, repeated along the frame."""
        bank = design.require_codec().bank
        rows = np.array([np.resize(taps, (bank.samples, bank.parts)) for taps in bank.taps])
        # Tests negate Q, as a complex product does, and these filters are real.
        return rows * [1, -1][: bank.parts]

    def baseline(self, design: Design) -> IntArray:
        return design.offset

    def sizes(self, design: Design) -> dict[str, object]:
        codec = design.require_codec()
        bank = codec.bank
        names = "samples", "parts", "input_bits", "padding", "stride", "span", "tap_bits"
        return {name: getattr(bank, name) for name in names} | {
            "baseline_window": bank.baseline and bank.baseline.window,
            "levels": len(bank.gains),
            "lags": codec.coder.lags,
        }

    def regions(self, design: Design) -> dict[str, list[int]]:
        return self.shape.regions(design.require_codec())
