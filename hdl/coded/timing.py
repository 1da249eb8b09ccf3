"""How long a coded front end takes, and how many multipliers. Nothing here depends on the input."""

from sparserx.hdl.coded.bank import FilterBank
from sparserx.hdl.coded.baseline import BaselineFinder
from sparserx.hdl.coded.carries import CarryQueue, JoinCodes
from sparserx.hdl.coded.coder import RangeCoder
from sparserx.hdl.coded.search import SearchStage
from sparserx.hdl.coded.shape import CodedShape, Stage
from sparserx.hdl.coded.stores import ChannelDealer, FrameStore
from sparserx.hdl.coded.symbols import Predictor
from sparserx.hdl.multipliers import multiplier_cost
from sparserx.hdl.sums import lanes_for
from sparserx.model.design.codec import GAIN_SHIFT, MEAN_BITS

_HAND_OVER = 3
"""Clocks for a store's writer to learn that its reader has let a frame go."""


def _to_symbols(shape: CodedShape) -> int:
    """Clocks from the start of a word to its symbol, in the pass that the coder takes."""
    source = FrameStore.delay if shape.budgeted else FilterBank.delay(shape)
    return source + Predictor.delay(shape, shape.stages[-1].clocks)


def filter_lead(shape: CodedShape) -> int:
    """Clocks before a frame's first word, in which the window fills and the header is coded."""
    header, under_way = 1, FilterBank.delay(shape)
    if not shape.budgeted:
        header, under_way = Predictor.lead(shape), _to_symbols(shape) + Predictor.lead(shape)
    # A very short frame waits, so that its header is used before the next takes its place.
    short = under_way + 1 - shape.codec.words * shape.filter_clocks
    return max(shape.codec.bank.taps.shape[1] - 1, header, short)


def _storing(shape: CodedShape) -> int:
    """Clocks from a frame's last sample until the filter bank can start on it."""
    return 1 + (BaselineFinder.delay if shape.codec.bank.baseline else 0)


def filter_cycles(shape: CodedShape) -> int:
    """The clocks for which the filter bank holds a frame, in its own store or the next."""
    around = _storing(shape) + _HAND_OVER + (FilterBank.delay(shape) if shape.budgeted else 0)
    return filter_lead(shape) + shape.codec.words * shape.filter_clocks + around


def stage_cycles(shape: CodedShape, stage: Stage, final: bool) -> int:
    """The same for a stage of the search."""
    return SearchStage.cycles(shape, stage, final) + _HAND_OVER


def _parts(shape: CodedShape) -> list[int]:
    """The clocks that each part of an engine spends on a frame, with its hand-over."""
    cycles = [filter_cycles(shape)]
    if shape.channels > 1:
        cycles.append(shape.codec.bank.samples + ChannelDealer.delay)
    for number, stage in enumerate(shape.stages if shape.budgeted else [], 1):
        cycles.append(stage_cycles(shape, stage, number == len(shape.stages)))
    return cycles


def round_cycles(shape: CodedShape) -> int:
    """Clocks in which every engine takes a frame."""
    return max(_parts(shape))


def output_bound(shape: CodedShape) -> bool:
    """Whether a round's longest codes take the output longer than the engines take to make them."""
    return shape.engines * shape.sizes.longest_code > round_cycles(shape)


def pulse_cycles(shape: CodedShape) -> int:
    """The most clocks from one pulse to the next."""
    # A pulse's last code ends later when the other engines' codes, which go first, are longer.
    return shape.rounds * round_cycles(shape) + (shape.engines - 1) * shape.sizes.longest_code


def fold(shape: CodedShape) -> int:
    """Clocks for each sample of a pulse, apart from those spent between frames."""
    clocks = [shape.filter_clocks]
    for number, stage in enumerate(shape.stages if shape.budgeted else [], 1):
        clocks.append(sum(SearchStage.pass_clocks(shape, stage, number == len(shape.stages))))
    return shape.rounds * max(clocks) * shape.codec.bank.parts


def latency(shape: CodedShape) -> int:
    """The most clocks from a lone pulse's last sample to its last byte."""
    coding = _to_symbols(shape) * (not shape.budgeted) + RangeCoder.delay(shape)
    # At worst, carries hold back every byte of each engine's code until its end.
    leaving = CarryQueue.delay + JoinCodes.delay + shape.engines * shape.sizes.longest_code
    return (shape.rounds - 1) * round_cycles(shape) + sum(_parts(shape)) + coding + leaving


def queue_sizes(shape: CodedShape) -> tuple[int, int]:
    """The `backlog` and the `margin` of each engine's `CarryQueue`."""
    waiting = shape.sizes.longest_code * (2 if shape.engines > 1 else 1)
    under_way = _to_symbols(shape) + RangeCoder.delay(shape) + 2 * Predictor.lead(shape)
    return waiting + CarryQueue.delay + JoinCodes.delay, under_way + 9


def filter_products(shape: CodedShape) -> int:
    """The multipliers of one filter bank."""
    bank = shape.codec.bank
    lanes = lanes_for(bank.taps.shape[1], shape.filter_clocks) * (bank.tap_bits > 2)
    return lanes * multiplier_cost(shape.value_bits, bank.tap_bits)


def long_products(shape: CodedShape) -> int:
    """The multipliers of the filter banks, the steps and the coders."""
    steps = len(shape.stages) * multiplier_cost(shape.fine.size - 1, GAIN_SHIFT + 1)
    taps = filter_products(shape)
    return shape.engines * (taps + steps * shape.budgeted + RangeCoder.multipliers(shape))


def mean_products(shape: CodedShape) -> int:
    """The multipliers of the predictors. These products are short, and cheap in logic too."""
    lanes = sum(lanes_for(shape.codec.coder.lags, stage.clocks) for stage in shape.stages)
    return shape.engines * lanes * multiplier_cost(shape.sizes.history_bits, MEAN_BITS)
