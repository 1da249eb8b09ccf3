"""Measures how a capture's frames usually look: their noise, their echoes' tails, their bands."""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import chdtri

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.misfit import usual_limits
from sparserx.model.design import Signal
from sparserx.model.design.measured import Profile
from sparserx.model.echoes.finder import EchoFinder
from sparserx.model.echoes.kernel import fit_strongest
from sparserx.model.echoes.matched import STEPS, MatchedFilter

_STRETCHES = 16
_NEAR_TAIL, _FAR_TAIL = 0.3, 0.05
"""More than this share of an echo is another echo: on its main lobe, and past its sidelobes."""
_SHAPE_CHANGE = 0.1
"""Any echo may differ from the pulse by this share."""
_SLOWEST_DECAY = 6
"""A tail falls by a factor of e within this many half widths."""


def measure_profile(signal: Signal, frames: FloatArray) -> Profile:
    """From (frames, samples) offset-free training codes, in the order that they were recorded."""
    finder = EchoFinder(signal.replace(profile=None, rebuilt_profile=None))
    matched, bang = finder.filter, signal.background.bang if signal.background else 0
    levelled, marks = finder.prepared(frames)
    outputs = matched.of_traces(levelled).astype(complex)
    inside = slice(round(matched.start), round(matched.start) + signal.samples)
    live = np.where(marks < 0, np.nan, outputs)[:, inside]
    # A scene that stays cancels between one frame and the next, and noise does not.
    by_depth = _noise(np.diff(live, axis=0) / np.sqrt(2), matched)
    levels = np.r_[by_depth, _noise(live, matched)]
    noise = max(signal.noise_rms, min(levels[levels > 0], default=0))
    ringing = _ringing(abs(outputs[:, inside]), bang, matched, noise)
    marks[:, : inside.start + bang + matched.width] |= bang > 0
    return Profile(
        noise=noise,
        depth_noise=_rounded(by_depth),
        tail=_rounded(_tail(outputs, marks != 0, matched, noise)),
        ringing=_rounded(ringing),
        **usual_limits(signal, frames),
    ).replace(faintest=0)


def rebuilt_profile(signal: Signal, frames: FloatArray, rebuilt: FloatArray) -> Profile:
    """The profile of rebuilt frames. Its noise and tails are no lower than the frames' own."""
    full = signal.profile or measure_profile(signal, frames)
    own, finder = measure_profile(signal, rebuilt), EchoFinder(signal)
    matched = finder.filter
    errors = matched.of_traces(finder.prepared(rebuilt)[0] - finder.prepared(frames)[0])
    errors = _rounded(_noise(errors[:, round(matched.start) :][:, : signal.samples], matched))
    reach = max(len(full.tail), len(own.tail)) // 2
    tails = [np.pad(each.tail, reach - len(each.tail) // 2) for each in (full, own)]
    return own.replace(
        faintest=usual_limits(signal, rebuilt)["faintest"],
        # Rounding leaves most noise out, and makes its highest peaks higher.
        noise=np.hypot(full.noise, 0.7 * errors.min()),
        depth_noise=np.maximum(full.depth_noise, errors),
        tail=np.maximum(*tails),
        ringing=np.maximum(full.ringing, own.ringing),
    )


def _rounded(values: FloatArray) -> FloatArray:
    """To three digits, which keeps the design file short."""
    return np.array([float(f"{value:.3g}") for value in values])


def _noise(outputs: FloatArray, matched: MatchedFilter) -> FloatArray:
    """The rms noise in each stretch, judged from the weakest quarter of its values, or 0."""
    freedom = 2 if matched.bipolar or np.iscomplexobj(matched.pulse) else 1
    quartile = chdtri(freedom, 0.75) / freedom * (1 + matched.bipolar)
    count = int(np.clip(outputs.shape[1] // (2 * matched.width), 1, _STRETCHES))
    # A capture may hold the same frame twice, which shows no noise.
    powers = [part[part > 0] for part in np.array_split(abs(outputs) ** 2, count, axis=1)]
    lows = [np.quantile(power, 0.25) if len(power) >= 50 else 0 for power in powers]
    return np.sqrt(np.array(lows) / quartile)


def _ringing(envelopes: FloatArray, bang: int, matched: MatchedFilter, noise: float) -> FloatArray:
    """A level above the bang in nearly every frame. It only falls, so it covers no later echo."""
    if not bang:
        return np.zeros(0)
    # It may ring on beneath the echoes, past the sample at which it was taken to end.
    usual, high = np.quantile(envelopes[:, : 3 * bang + matched.width], [0.5, 0.99], axis=0)
    usual = np.sqrt((usual**2 - 2 * noise**2).clip(0))
    level = maximum_filter1d(1.3 * np.minimum(high, 5 * usual), 2 * matched.width + 1)
    peak = level.argmax()
    return np.r_[np.full(peak, level[peak]), np.minimum.accumulate(level[peak:])]


def _tail(
    outputs: FloatArray, marked: FloatArray, matched: MatchedFilter, noise: float
) -> FloatArray:
    """By lag: what the strongest echoes leave when they are fitted, as a share of their size."""
    width, length = matched.width, outputs.shape[1]
    reach = max(matched.reach, min(32 * width, length // 2))
    lags = np.arange(-reach, reach + 1)
    shape = np.pad(abs(matched.shapes[STEPS]), reach - matched.reach)
    lobes, widened = (
        np.flatnonzero(shape > 0.02)[-1] - reach,
        maximum_filter1d(shape, 2 * width + 1),
    )
    least = _SHAPE_CHANGE * widened
    times, sizes = np.full((len(outputs), 1), np.nan), np.zeros((len(outputs), 1), complex)
    # The bang is no echo, but a clipped echo counts, since some captures have no other.
    outputs = np.where(np.logical_and.accumulate(marked, axis=1), 0, outputs)
    fit_strongest(outputs, matched.shapes, 10 * noise, 0, np.ones(len(outputs), int), times, sizes)
    rows = np.flatnonzero(np.isfinite(times))
    places, sizes = np.rint(times[rows]).astype(int), abs(sizes[rows])
    plain = ~marked[rows, places[:, 0]]
    plain = plain if 4 * plain.sum() > len(plain) else np.ones(len(rows), bool)
    if plain.sum() < 8:
        return least
    chosen = plain & (sizes[:, 0] >= np.median(sizes[plain]))
    left = np.pad(abs(outputs[rows[chosen]]) ** 2, [(0, 0), (reach, reach)])
    level = np.maximum(np.median(left[:, reach + matched.margin : -reach - matched.margin], 1), 0)
    left = np.take_along_axis(left, places[chosen] + reach + lags, axis=1)
    left = np.sqrt((left - 2 * level[:, np.newaxis]).clip(0)) / sizes[chosen]
    # A tail is in every frame. Another echo is in some, and must not pass for one.
    low, middle, high = np.quantile(left, [0.2, 0.5, 0.75], axis=0)
    tail = np.minimum(1.3 * middle + 3 * (high - middle), 6 * np.maximum(low, middle / 4))
    tail = maximum_filter1d(tail, 2 * width + 1)
    # Past the pulse and its sidelobes a tail keeps falling. What does not is an echo, or clutter.
    peak = round(matched.margin - matched.start)
    before, after = (min(max(lobes, end), reach) for end in (peak, len(matched.pulse) - peak))
    for side in (tail[reach + after :], tail[reach - before :: -1]):
        decay = np.exp(-np.arange(len(side)) / (_SLOWEST_DECAY * width))
        side[:] = np.minimum.accumulate(side / decay) * decay
    tail = np.maximum(np.minimum(tail, widened.clip(_FAR_TAIL, _NEAR_TAIL)), least)
    used = abs(lags[tail > 1e-5]).max()
    return tail[reach - used : reach + used + 1]
