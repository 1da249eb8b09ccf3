"""Whether a capture is sparse, and what that means for its design, in the user's words."""

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Signal
from sparserx.model.design.base import Record
from sparserx.model.learning.pulse import LearnedSignal
from sparserx.model.learning.pulse.coding import fit_echoes
from sparserx.model.levels import spread_out

__all__ = ["Row", "Verdict", "judge"]

_LEVEL_DB = -15
_BINS_PER_ECHO = 8
"""Locating an echo takes about four outputs, so fewer bins than this leave little to gain."""
_PROOF_DB = 6
"""A capture that sparse recovery rebuilds this much better than decimation is sparse anyway."""


class Row(Record):
    method: str
    """`sparse` is the designed filter, and `random` a white one, both with the host decoder."""
    bits_per_frame: int
    waveform_db: float
    rotated_db: float | None
    """With each trace rotated by a random delay."""


class Verdict(Record):
    sparse: bool
    chosen: str
    """`sparse` or `decimation`."""
    summary: str
    traces: int
    """How many held-out traces the rows were scored on."""
    rows: list[Row]


def judge(
    learned: LearnedSignal,
    frames: FloatArray,
    rows: list[Row],
    traces: int,
    chosen: str,
    asked: str,
) -> Verdict:
    """A capture is sparse if echoes describe it with far fewer numbers than Fourier bins do."""
    echoes, bins, level_db = _description_lengths(learned.signal, spread_out(frames, 60))
    score = {row.method: row.waveform_db for row in rows}
    concise = level_db < -3 and bins >= _BINS_PER_ECHO * echoes
    sparse = not learned.measured or concise or score["sparse"] < score["decimation"] - _PROOF_DB
    evidence = f"{echoes:.0f} echoes a frame explain it to {level_db:.0f} dB, which takes {bins} "
    evidence += "Fourier coefficients"
    if not learned.measured:
        evidence = f"{learned.signal.prior.echoes} echoes a frame explain it down to the noise"
    outcome = "The design uses sparse recovery"
    if chosen == "decimation":
        outcome = (
            "The design is band-pass decimation, which the host rebuilds linearly with no core"
        )
    summary = (
        f"The capture is {'sparse' if sparse else 'not sparse'}: {evidence}. "
        f"At {rows[0].bits_per_frame} bits a frame, sparse recovery gives {score['sparse']:.1f} dB "
        f"on held-out traces and decimation {score['decimation']:.1f} dB. "
        f"{outcome}{'' if asked == 'auto' else ', as the spec asks'}."
    )
    return Verdict(sparse=sparse, chosen=chosen, summary=summary, traces=traces, rows=rows)


def _description_lengths(signal: Signal, frames: FloatArray) -> tuple[float, int, float]:
    """The echoes and the fixed Fourier coefficients that reach one error, and that error in dB."""
    assert signal.pulse is not None
    noise, total = signal.noise_rms**2, (abs(frames) ** 2).sum()
    everywhere, most = np.ones(frames.shape, bool), 1
    goal = 10 ** (_LEVEL_DB / 10) * total + noise * frames.size
    while True:
        fit = fit_echoes(frames, everywhere, signal.pulse, least=12 * noise, most=most)
        if (
            fit.misfit.sum() <= goal
            or fit.counts.max() < most
            or most > min(signal.samples / 8, 100)
        ):
            break
        most += most // 2 + 1
    power = np.sort((abs(np.fft.fft(frames, norm="ortho")) ** 2).sum(axis=0))
    bins = int((power.cumsum() > fit.misfit.sum()).sum())
    return float(fit.counts.mean()), bins, float(10 * np.log10(fit.misfit.sum() / total + 1e-30))
