"""The front end of a coded design: a short filter bank, a step, a predictor and a range coder."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparserx.hdl.block import BlockPlan, Modelled
from sparserx.hdl.channels import JoinChannels
from sparserx.hdl.coded import timing
from sparserx.hdl.coded.engine import CodedFrontEnd
from sparserx.hdl.coded.shape import CodedShape, Sizes, Stage
from sparserx.hdl.coded.sizing import choose_shape, folded_shapes
from sparserx.hdl.coded.words import RowFrontEnd
from sparserx.hdl.options import PART_MULTIPLIERS
from sparserx.hdl.sums import paces
from sparserx.model import link
from sparserx.model.arrays import IntArray
from sparserx.model.design import Design
from sparserx.model.link.bank import BankStage
from sparserx.model.link.wire import StreamFormat

__all__ = ["CodedFrontEnd", "CodedPlan", "RowPlan"]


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


class RowPlan(CodedPlan):
    """The filter bank alone, before a core. It is as fast as the rate needs, or as the core."""

    def fit(self, budget: int | None, later_cycles: Callable[[int], int]) -> None:
        design, options = self.design, self.options
        codec = design.require_codec()
        shapes = [
            CodedShape(codec, Sizes.of(codec), options.channels, False, 1, pace, (Stage(0, pace),))
            for pace in reversed(paces(codec.bank.taps.shape[1], 1))
        ]
        fold = options.fold if options.pulse_rate else options.clocks_per_sample()
        shapes = folded_shapes(shapes, fold)
        allowed = options.clocks_per_pulse()
        total = PART_MULTIPLIERS[-1 if allowed else 0] if budget is None else budget

        def cycles(shape: CodedShape, multipliers: int) -> int:
            return max(timing.pulse_cycles(shape), later_cycles(total - multipliers))

        if allowed:
            shape = min(shapes, key=lambda shape: max(timing.pulse_cycles(shape), allowed))
        elif fold:
            shape = shapes[0]
        else:
            fitting = [shape for shape in shapes if timing.filter_products(shape) <= total]
            shape = min(
                fitting or shapes[:1],
                key=lambda s: cycles(s, min(timing.filter_products(s), total)),
            )
        self.shape, self.multipliers = shape, min(timing.filter_products(shape), total)
        if allowed and cycles(shape, self.multipliers) > max(cycles(shape, 0), allowed):
            # The core needs them for the rate, and these short products are cheap in logic.
            self.multipliers = 0
        self.input = self._format(design.signal.samples, design.adc.bits)
        self.output = self._format(design.outputs, design.output_bits)
        self.fold = timing.fold(shape)
        sending = design.outputs + 1
        self.worst_case_cycles = max(timing.pulse_cycles(shape), options.channels * sending)
        self.nominal_cycles = self.worst_case_cycles
        waiting = (options.channels > 1) * timing.round_cycles(shape) + RowFrontEnd.delay(shape)
        self.delay = self.worst_case_cycles + waiting + sending + JoinChannels.delay

    def components(self) -> dict[str, Any]:
        o, parts = self.output, {self.name: RowFrontEnd(self.shape, self.multipliers)}
        if o.channels == 1:
            return parts
        join = JoinChannels(o.bits, o.parts, o.channels, o.beats, self.options.own_flags)
        return {**parts, "join_rows": join}

    def model(self, design: Design, words: IntArray, status: IntArray) -> Modelled:
        return Modelled(*BankStage(design).encode(link.Stream(words, status)))
