"""Finds the pulse blindly: fit the strong echoes, improve the pulse, then admit weaker echoes.

A wrong pulse leaves errors that look like weak echoes. Admitting echoes only above a `level` of
each frame's strongest, and lowering it slowly, makes the pulse absorb those errors instead.
"""

from dataclasses import dataclass, replace

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.compiled import njit
from sparserx.model.learning.pulse.coding import EchoFit, fit_echoes
from sparserx.model.levels import noise_power

COARSE_LEVEL = 0.12
"""Echoes above this share of a frame's strongest stand clear of a measured pulse's variations."""
_DAMPING = 0.03
_LONGEST_FOUND = 512
_TAIL = 0.2
"""A pulse ends where it falls below this share of the level."""


@dataclass(frozen=True)
class Estimate:
    pulse: FloatArray
    fit: EchoFit
    noise: float
    """The power of white noise in a sample."""


@dataclass(frozen=True)
class Search:
    frames: FloatArray
    valid: BoolArray
    length: int | None
    """The longest that the pulse may be. Without it, the pulse ends at the first gap."""
    most: int
    """Frames that need this many echoes are not explained."""
    learning: bool = True
    gaps: bool = True
    """Whether a pulse may have gaps within its `length`."""

    def penalty(self, noise: float) -> float:
        """The energy that noise alone gives some position in about one frame of a hundred."""
        per_part = np.log(self.frames.shape[1]) + 3
        return float(noise * (per_part + 2 if np.iscomplexobj(self.frames) else 2 * per_part))

    def fit(self, pulse: FloatArray, level: float, noise: float) -> Estimate:
        retries = 0 if level >= COARSE_LEVEL else 8 if level else 100
        fit = fit_echoes(
            self.frames,
            self.valid,
            pulse,
            least=self.penalty(noise),
            relative=level**2,
            most=self.most,
            retries=retries,
        )
        return Estimate(pulse, fit, noise_power(fit.residual))

    def coarse(self) -> Estimate:
        """The pulse that explains the strong echoes best, from several starts."""
        noise = min(noise_power(self.frames), 1e-2 * float(np.mean(abs(self.frames) ** 2)))
        # A rough pulse that may have parts apart from it tends to grow a ghost of itself.
        unbroken = replace(self, gaps=False)
        whole = unbroken._best_of(unbroken._starts(), noise)
        if not self.length:
            return whole
        parted = self._best_of([whole.pulse], noise)
        costs = _costs([whole, parted], COARSE_LEVEL)
        return parted if costs[1] < 0.98 * costs[0] else whole

    def _best_of(self, starts: list[FloatArray], noise: float) -> Estimate:
        found = [self.fit(start, 0.5, noise) for start in starts]
        for level, keep in [(0.5, 4), (0.35, 4), (0.25, 2), (0.17, 2), (COARSE_LEVEL, 1)]:
            found = [self._converge(estimate, level) for estimate in found]
            found = [found[i] for i in np.argsort(_costs(found, level))[:keep]]
        return found[0]

    def refine(self, coarse: Estimate) -> tuple[Estimate, Estimate | None]:
        """The best pulse for the strong echoes alone, and the pulse down to the noise.

        The second is None where ever more echoes turn up on the way, as they do in clutter.
        """
        level, strong, estimate = COARSE_LEVEL, coarse, coarse
        usual = np.quantile(coarse.fit.counts, 0.75)
        while level**2 * estimate.fit.strongest.max() > self.penalty(estimate.noise):
            level *= 0.45
            estimate = self._converge(estimate, level, rounds=2)
            if estimate.fit.counts.mean() <= 1.3 * coarse.fit.counts.mean():
                strong = estimate
            if np.quantile(estimate.fit.counts, 0.25) >= min(self.most, 4 * usual + 4):
                return replace(strong, noise=estimate.noise), None
        fine = self._converge(estimate, 0, rounds=2)
        return replace(strong, noise=fine.noise), fine

    def _converge(self, estimate: Estimate, level: float, rounds: int = 4) -> Estimate:
        """Improve the pulse until a round gains little."""
        for _ in range(rounds if self.learning else 1):
            before = estimate
            estimate = self.fit(self._improved(before, level), level, before.noise)
            if level and np.median(estimate.fit.misfit) > 0.9 * np.median(before.fit.misfit):
                break
        return estimate

    def _improved(self, estimate: Estimate, level: float) -> FloatArray:
        pulse = estimate.pulse
        if not self.learning or not estimate.fit.counts.any():
            return pulse
        margin = min(len(pulse) // 2 + 6, 64)
        if self.length and self.gaps:
            margin = max(self.length - len(pulse), min(margin, 16))
        wide, variance = _improve_pulse(estimate.fit, self.valid, pulse, margin)
        sure = abs(wide) ** 2 > 20 * variance
        if not sure.any():
            return pulse
        return self._trimmed(wide, sure & (abs(wide) > _TAIL * level * abs(wide[sure]).max()))

    def _trimmed(self, wide: FloatArray, present: BoolArray) -> FloatArray:
        """The unit-norm stretch of `wide` that holds the pulse."""
        power = abs(wide * present) ** 2
        places = np.flatnonzero(present)
        if not (self.gaps and self.length):
            runs = np.split(places, np.flatnonzero(np.diff(places) > _gap(wide * present)) + 1)
            places = next(run for run in runs if run[0] <= power.argmax() <= run[-1])
        first, last = places[0], places[-1] + 1
        longest = self.length or min(max(self.frames.shape[1] // 2, 1), _LONGEST_FOUND)
        if last - first > longest:
            first += np.convolve(power[first:last], np.ones(longest), "valid").argmax()
            last = first + longest
        return wide[first:last] / np.linalg.norm(wide[first:last])

    def _starts(self) -> list[FloatArray]:
        """Strong echoes cut from the frames. Overlaps lengthen one, so short ones come first."""
        peaks = abs(self.frames).max(axis=1)
        clean = self.valid.all(axis=1) & (peaks > 0)
        usable = clean if clean.sum() >= 4 else peaks > 0
        strong = self.frames[usable & (peaks >= np.median(peaks[usable]))]
        cuts = [self._trimmed(frame, abs(frame) > 0.25 * abs(frame).max()) for frame in strong]
        cuts.sort(key=len)
        return [cuts[i] for i in sorted({int(q * len(cuts)) for q in (0.05, 0.15, 0.3, 0.6)})]


def _costs(found: list[Estimate], level: float) -> list[float]:
    """The misfit and the penalty of the echoes, in units of each frame's strongest echo."""
    unit = np.max([estimate.fit.strongest for estimate in found], axis=0) + found[0].noise
    return [np.mean(each.fit.misfit / unit + level**2 * each.fit.counts) for each in found]


def _gap(pulse: FloatArray) -> int:
    """Silence for longer than this ends a pulse: a zero crossing lasts less than the main lobe."""
    size = abs(pulse)
    weak = np.flatnonzero(np.pad(size < 0.5 * size.max(), 1, constant_values=True)) - 1
    after = np.searchsorted(weak, size.argmax())
    return max(int(weak[after] - weak[after - 1]), 4)


def _improve_pulse(
    fit: EchoFit, valid: BoolArray, pulse: FloatArray, margin: int
) -> tuple[FloatArray, FloatArray]:
    """A better pulse, `margin` samples longer at each end, and the variance of each sample.

    It is one Gauss-Newton step in which the amplitudes follow the pulse (variable projection).
    Frames that fit worse than most count for less.
    """
    wide = np.pad(pulse, margin).astype(fit.residual.dtype)
    frames, most = fit.positions.shape
    power = fit.misfit / valid.shape[1]
    frame_weights = 1 / np.maximum(power, max(np.median(power), 1 / 12))
    normal, slope = np.zeros((len(wide),) * 2, wide.dtype), np.zeros_like(wide)
    cross = np.zeros((frames, most, len(wide)), wide.dtype)
    gram = np.zeros((frames, most, most), wide.dtype)
    for i, count in enumerate(fit.counts):
        starts = fit.positions[i, :count] - (len(pulse) - 1 + margin)
        echoes, weights = fit.amplitudes[i, :count].copy(), frame_weights[i] * valid[i]
        _add_normal_equations(
            starts, echoes, weights, fit.residual[i], wide, normal, slope, cross[i], gram[i]
        )
    gram += 1e-9 * frame_weights[:, np.newaxis, np.newaxis] * np.eye(most)
    followed = np.linalg.solve(gram, cross)[fit.used]
    seen = normal.diagonal().real + 1e-9
    normal += np.diag(1e-6 * seen + 1e-9) - (1 - _DAMPING) * cross[fit.used].conj().T @ followed
    return wide + np.linalg.solve(normal, slope), 1 / seen


@njit(cache=True, fastmath=True)
def _add_normal_equations(
    starts: IntArray,
    echoes: FloatArray,
    weights: FloatArray,
    residual: FloatArray,
    pulse: FloatArray,
    normal: FloatArray,
    slope: FloatArray,
    cross: FloatArray,
    gram: FloatArray,
) -> None:
    """Add a frame's `X'X`, `X'r`, `D'X` and `D'D`: the fit is `X @ pulse`, or `D @ echoes`."""
    for a in range(len(starts)):
        first, last = max(-starts[a], 0), min(len(pulse), len(weights) - starts[a])
        for k in range(first, last):
            slope[k] += weights[starts[a] + k] * echoes[a].conjugate() * residual[starts[a] + k]
        for b in range(len(starts)):
            lag = starts[a] - starts[b]
            for k in range(max(first, -lag), min(last, len(pulse) - lag)):
                weight = weights[starts[a] + k]
                normal[k, k + lag] += weight * echoes[a].conjugate() * echoes[b]
                cross[a, k + lag] += weight * pulse[k].conjugate() * echoes[b]
                gram[a, b] += weight * pulse[k].conjugate() * pulse[k + lag]
