"""Trains the banded core of a `coded` design: a few steps, and the filter back from the residual.

Two kinds of frame go through the bit-true front end. The design's own traces teach the core to
explain real echoes with few non-zeros, and to keep the faint echoes that are planted in them.
Made-up frames teach it to part overlapping echoes, and count for less if the pulse fits roughly.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from sparserx.model import link
from sparserx.model.arrays import FloatArray, IntArray, join_parts
from sparserx.model.dataset import Dataset, to_codes
from sparserx.model.decoders.banded import BandedNetwork
from sparserx.model.decoders.sl0 import SCALARS, State, single
from sparserx.model.design import Design
from sparserx.model.design.core import CoreOptions
from sparserx.model.design.schedule import Schedule, Step, Tolerance
from sparserx.model.learning.banded import frames
from sparserx.model.learning.banded.filters import (
    clutter_share,
    first_band,
    quantise_band,
    rebuilt_noise,
)
from sparserx.model.learning.schedule.descent import Scalars, descend
from sparserx.model.learning.schedule.stopping import usual_residual
from sparserx.model.learning.threads import one_thread
from sparserx.model.levels import spread_out
from sparserx.model.progress import Progress, silent

__all__ = ["requantise_band", "with_banded_core"]

_POOL_WORDS, _BATCH_WORDS = 400_000, 6000
_BATCHES, _FEWEST_BATCHES = 700, 60
_RATES = [0.025, 0.015]
"""For the steps' scalars, and for the taps."""
_STEPS, _ROUGH_STEPS, _MOST_STEPS = 12, 6, 32
"""More steps only part close echoes, which needs a pulse that explains them."""
_ROUGH = 0.003
"""The `clutter_share` at which the made-up frames count half."""
_NONZERO_COST, _STRAY_COST = 8, 50
"""Against the logarithm of the error, for the share of positions that are, or are wrongly, set."""
_MISS_COST = 1
"""For each factor of e by which a faint echo, planted in a trace, comes out too small."""
_CUT, _LAST_DEPTH = 5, 8
"""The last step drops what is under this many times the noise, and leaves the rest nearly whole."""
_NOISE_ALLOWANCE = 4


def with_banded_core(
    design: Design,
    data: Dataset,
    options: CoreOptions,
    seed: int = 0,
    effort: float = 1,
    progress: Progress = silent,
) -> Design:
    """A `coded` design with a core that lists its echoes. `effort` scales the training's length."""
    with one_thread():
        schedule = _Trainer(design, data, seed).train(options, effort, progress)
    return requantise_band(design, schedule, data, options)


def requantise_band(
    design: Design, schedule: Schedule, data: Dataset, options: CoreOptions
) -> Design:
    """The design with the core of a trained schedule, at these word lengths."""
    rows = _rows(design, data, spread_out(data.frames, _pool(design)))
    return design.replace(core=quantise_band(design, schedule, rows, options))


def _pool(design: Design) -> int:
    return max(_POOL_WORDS // design.signal.positions, 32)


def _rows(design: Design, data: Dataset, traces: FloatArray) -> IntArray:
    return link.send(design, to_codes(traces, data.offset)).values


def _log_power(values: Tensor, width: int, noise: float) -> Tensor:
    """The pooled power follows the strongest echoes, so that of each short stretch counts too."""
    power = (values * values.conj()).real[:, None]
    local = avg_pool1d(power, min(width, values.shape[1]), width // 2) + noise**2
    return local.log().mean() + local.mean().log()


def _around(sizes: Tensor) -> Tensor:
    """Each position's size together with its two neighbours'."""
    return 3 * avg_pool1d(sizes[:, None], 3, 1, 1)[:, 0]


class _Trainer:
    def __init__(self, design: Design, data: Dataset, seed: int) -> None:
        signal, self._rng = design.signal, np.random.default_rng([seed, 7])
        self._schedule = Schedule(
            steps=(Step(floor=1),),
            ridge=0,
            positive=signal.prior.amplitudes == "positive",
            most_echoes=signal.positions,
            band=first_band(design),
        )
        self._network = network = BandedNetwork.of_design(design, self._schedule)
        whole = self._schedule.require_band().replace(first=0, length=len(signal.require_pulse()))
        self._whole = BandedNetwork.of_design(design, self._schedule.replace(band=whole))
        rng, pool = self._rng, _pool(design)
        pairs = frames.overlapping(signal, pool, rng)
        planted = frames.faint(signal, rebuilt_noise(design), pool, rng)
        own = np.resize(spread_out(data.frames, pool), planted.traces.shape) + planted.traces
        groups = own, pairs.traces + signal.noise(pool, rng), signal.noise(16, rng)
        self._own, self._made_up, self._empty = (
            network.start(torch.tensor(join_parts(_rows(design, data, group)))) for group in groups
        )
        self._truth, self._planted = (
            single(torch.tensor(made.echoes / signal.prior.rms)) for made in (pairs, planted)
        )
        self._noise = rebuilt_noise(design) / signal.prior.rms
        self._trust = 1 / (1 + clutter_share(signal) / _ROUGH)

    def train(self, options: CoreOptions, effort: float, progress: Progress) -> Schedule:
        count = _STEPS if self._trust > 0.5 else _ROUGH_STEPS
        if options.iterations != "auto":
            count = min(options.iterations, _MOST_STEPS)
        scalars, network = self._scalars(count), self._network
        parameters = [scalars.raw.requires_grad_(), network.back.requires_grad_()]
        batches = max(round(effort * _BATCHES), _FEWEST_BATCHES)
        descend(lambda: self._loss(scalars), parameters, _RATES, batches, scalars.clamp, progress)

        own, made_up, empty = (
            self._ended(start, scalars) for start in (self._own, self._made_up, self._empty)
        )
        noise = _NOISE_ALLOWANCE * float(empty.level.mean())
        usual = max(usual_residual(last, noise).relative for last in (own, made_up))
        return self._schedule.replace(
            steps=scalars.steps(),
            band=self._schedule.require_band().replace(back=network.back.numpy()),
            residual=Tolerance(absolute=noise, relative=usual),
        )

    def _scalars(self, count: int) -> Scalars:
        taps = self._network.model, self._network.back
        model, back = (torch.fft.fft(row, 16 * len(taps[1])) for row in taps)
        strength, floor = float((model * back).abs().max()), np.log(self._noise)
        ranges = {
            "rate": (1.2 / strength, 0.02, 3.9),
            "decay": (0.6, -1, 1.2),
            "carry": (0.5 / strength, -2, 2),
            "width": (0, -4, 4),
            "floor": (floor, floor - 3, floor + 1),
            "depth": (1.6, 1.2, _LAST_DEPTH),
            "soft": (0.3, 0, 2),
            "top": (1, 0.1, 1.9),
        }
        scalars = Scalars(ranges, count, torch.device("cpu"))
        least = floor + np.log(_CUT / np.sqrt(2 * np.log(_LAST_DEPTH)))
        last = {"floor": (least, least), "depth": (_LAST_DEPTH,) * 2, "soft": (0, 0)}
        for name, bounds in (last | {"top": (0.9, 1.1)}).items():
            scalars.low[-1, SCALARS.index(name)], scalars.high[-1, SCALARS.index(name)] = bounds
        scalars.raw[:, SCALARS.index("width")] = torch.linspace(0.3, -1.5, count)
        scalars.clamp()
        return scalars

    def _ended(self, state: State, scalars: Scalars) -> State:
        for row in scalars.values():
            state = self._network.advance(state, row)
        return state

    def _loss(self, scalars: Scalars) -> Tensor:
        count, noise = max(_BATCH_WORDS // self._truth.shape[1], 2), self._noise
        own, known = (
            torch.tensor(self._rng.integers(len(group.level), size=count))
            for group in (self._own, self._made_up)
        )
        last = self._ended(self._own.select(own).joined(self._made_up.select(known)), scalars)
        sizes, truth = last.estimate.abs() / noise, self._truth[known]
        fit = _log_power(self._whole.misfit(last)[:count], 16, noise)
        fit = fit + (1 - self._trust) * _NONZERO_COST * sizes[:count].tanh().mean()
        # An echo that is a small part of a sample off is hardly wrong.
        error = last.estimate[count:] - truth
        error = (error[:, 2:] + 6 * error[:, 1:-1] + error[:, :-2]) / 8
        stray = (sizes[count:].log1p() * (truth == 0)).mean()
        placing = _log_power(error, 8, noise) + _STRAY_COST * stray
        planted = self._planted[own].abs() / noise
        missed = (_around(planted).log1p() - _around(sizes[:count]).log1p()).relu()[planted > 0]
        return fit + _MISS_COST * missed.mean() + self._trust * placing
