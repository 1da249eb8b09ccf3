"""Chooses the filter's stride, period and taps for a signal."""

import numpy as np
import torch

from sparserx.model.design import Filter, Signal
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.learning.filter_grid import on_grid
from sparserx.model.learning.filter_loss import FilterLoss, faintest_power
from sparserx.model.learning.filter_shapes import Shape, pulse_spectrum, random_phase_taps, shapes
from sparserx.model.progress import Progress, silent

__all__ = ["choose_filter"]

_STEPS = 300
_WORK = 2e10
"""Multiplications for the whole search. Counting them, not seconds, keeps it repeatable."""


def choose_filter(
    signal: Signal, options: CompressionOptions, *, seed: int = 0, progress: Progress = silent
) -> Filter:
    """The best filter found, with taps that `options.tap_bits` hold exactly."""
    options.check(signal.samples)
    outputs = options.outputs_for(signal.samples)
    candidates = shapes(signal, options, outputs)
    rng = np.random.default_rng(seed)
    loss = FilterLoss(signal, options.output_bits)
    step_work = (
        signal.parts**2 * outputs * signal.positions * (signal.samples + 2 * signal.positions)
    )
    steps = min(_STEPS, int(_WORK / step_work / len(candidates)))
    results = []
    for done, shape in enumerate(candidates):
        progress("Choosing the filter", done, len(candidates))
        results.append(_train(signal, shape, outputs, options.tap_bits, loss, steps, rng))
    progress("Choosing the filter", len(candidates), len(candidates))
    return min(results, key=lambda result: result[0] + 0.05 * np.log(len(result[1].taps)))[1]


def _train(
    signal: Signal,
    shape: Shape,
    outputs: int,
    tap_bits: int,
    loss: FilterLoss,
    steps: int,
    rng: np.random.Generator,
) -> tuple[float, Filter]:
    spectrum = pulse_spectrum(signal, shape.period)
    if signal.clutter_rms:
        magnitude, steps = spectrum, 0
    else:
        magnitude = spectrum / (spectrum**2 + 4 * signal.noise_rms**2 / faintest_power(signal))
    magnitude = np.maximum(magnitude / magnitude.max(), 0.5**tap_bits)
    if tap_bits <= 2:
        magnitude = np.ones(shape.period)
    weights = torch.tensor(magnitude)
    white = random_phase_taps(np.full(shape.period, shape.period**0.5), signal.parts, rng)
    start = Filter(taps=white, stride=shape.stride, samples=signal.samples, outputs=outputs)
    index = torch.tensor(start.tap_index)
    latent = torch.tensor(white, requires_grad=True)
    optimiser = torch.optim.Adam([latent])
    best = (np.inf, white)
    for step in range(steps + 1):
        optimiser.param_groups[0]["lr"] = 0.2 * (1 - step / (steps + 1))
        taps = torch.fft.ifft(weights * torch.fft.fft(latent))
        taps = on_grid(taps if signal.parts == 2 else taps.real, tap_bits)
        value = loss(taps[index])
        if value.item() < best[0]:
            best = (value.item(), taps.detach().numpy())
        if step < steps:
            optimiser.zero_grad()
            value.backward()
            optimiser.step()
    return best[0], start.replace(taps=best[1])
