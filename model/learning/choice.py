"""Chooses the kind of design for a capture, and gives the verdict on every kind."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparserx.model import link
from sparserx.model.arrays import FloatArray
from sparserx.model.dataset import Dataset, Frames, Row, Verdict, to_codes
from sparserx.model.decoders import make_decoder
from sparserx.model.design import Design, Kind, Signal
from sparserx.model.errors import CheckError, InputError
from sparserx.model.goal import Trial
from sparserx.model.learning.decimation import design_decimation
from sparserx.model.learning.designer import Learned, Request, design_sparse, quantise
from sparserx.model.learning.pulse.coding import fit_echoes
from sparserx.model.levels import spread_out
from sparserx.model.progress import tracked

_VALIDATION_WORK, _REPORT_WORK = 2e9, 8e9
"""Products in one round of the Bayesian decoder, over all the traces of one score."""
_MARGIN_DB = 0.2
"""Another kind must beat the leader by this much."""
_LEVEL_DB = -15
_BINS_PER_ECHO = 8
"""Locating an echo takes about four outputs, so fewer bins than this leave little to gain."""
_PROOF_DB = 6
"""A capture that sparse recovery rebuilds this much better than decimation is sparse anyway."""


class Candidate(NamedTuple):
    """A kind of design that a capture may get."""

    designer: Callable[[Dataset, Request], Design]
    outcome: str
    """Ends the verdict's sentence "The design ..."."""
    has_core: bool
    fits_traces: bool
    """Whether it would be flattered by a score on its own training traces."""


CANDIDATES: dict[Kind, Candidate] = {
    "sparse": Candidate(design_sparse, "uses sparse recovery", has_core=True, fits_traces=False),
    "decimation": Candidate(
        design_decimation,
        "is band-pass decimation, which the host rebuilds linearly with no core",
        has_core=False,
        fits_traces=True,
    ),
}
"""In order of preference: decimation gives up the core and the resolving of echoes."""


def choose_design(data: Dataset, request: Request) -> tuple[Design, Verdict]:
    """The best kind of design for a capture, and how every kind scores on its held-out traces.

    The choice is made on every fifth training frame, so only the verdict sees held-out traces.
    """
    options, drafts = request.compression, _Drafts(data, request)
    method = "sparse" if options.learner == "ls-mbd" else options.method
    design = drafts.choose() if method == "auto" else CANDIDATES[method].designer(data, request)

    kinds: dict[str, Design] = {
        kind: design if kind == design.kind else drafts.of(kind, design.outputs)
        for kind in CANDIDATES
    }
    rivals = {"sparse": kinds["sparse"], "random": _random(data, request, kinds["sparse"])} | kinds
    traces = data.test_frames(_affordable(design, _REPORT_WORK))
    names = tracked(request.progress, "Scoring held-out traces", rivals)
    rows = [_row(name, Trial(rivals[name], traces)) for name in names]
    return design, _verdict(data, rows, len(traces.codes), design.kind, options.method)


class _Drafts:
    """Designs without their cores, which are slow to train. Each is made once."""

    def __init__(self, data: Dataset, request: Request) -> None:
        self._data, self._split, self._request = data, data.split(), request
        self._made: dict[tuple[Kind, int, bool], Design] = {}

    def of(self, kind: Kind, outputs: int, *, split: bool = False) -> Design:
        """With `split`, it has not seen the frames on which the choice is made."""
        if (kind, outputs, split) not in self._made:
            request = replace(self._request.changed(outputs=outputs), core=None)
            data = self._split if split else self._data
            self._made[kind, outputs, split] = CANDIDATES[kind].designer(data, request)
        return self._made[kind, outputs, split]

    def choose(self) -> Design:
        """The kind that meets the request in the fewest bits, unless another beats it there."""
        leader = min(self._meeting_the_request(), key=lambda design: design.bits_per_frame)
        draft, request = self._best_at_size_of(leader), self._request
        if request.core is None or not CANDIDATES[draft.kind].has_core:
            return draft
        request = request if draft is leader else request.changed(outputs=draft.outputs)
        design = CANDIDATES[draft.kind].designer(self._data, request)
        # Training the core may have changed the taps.
        return design if design.front_end == draft.front_end else self._best_at_size_of(design)

    def _meeting_the_request(self) -> list[Design]:
        designs, refusals = [], []
        for kind, candidate in CANDIDATES.items():
            try:
                designs.append(candidate.designer(self._data, replace(self._request, core=None)))
                self._made[kind, designs[-1].outputs, False] = designs[-1]
            except (CheckError, InputError) as refusal:
                refusals.append(refusal)
        if not designs:
            raise refusals[0]
        return designs

    def _best_at_size_of(self, leader: Design) -> Design:
        traces = self._split.test_frames(_affordable(leader, _VALIDATION_WORK))

        def error_db(kind: Kind) -> float:
            leads, split = kind == leader.kind, CANDIDATES[kind].fits_traces
            design = leader if leads and not split else self.of(kind, leader.outputs, split=split)
            return Trial(design, traces).waveform_db() - (_MARGIN_DB if leads else 0)

        best = min(CANDIDATES, key=error_db)
        return leader if best == leader.kind else self.of(best, leader.outputs)


def rebuild(design: Design, frames: FloatArray) -> FloatArray:
    """(frames, samples) offset-free frames after the bit-true front end and the host's decoder."""
    return make_decoder(design).rebuild(link.send(design, to_codes(frames, design.offset)).values)


def rotated(frames: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Each frame turned by a random delay, which defeats a decoder that has learned the scene."""
    samples = frames.shape[1]
    delays = rng.integers(samples, size=(len(frames), 1))
    return np.take_along_axis(frames, (np.arange(samples) - delays) % samples, axis=1)


def _affordable(design: Design, work: float) -> int:
    """How many traces to score."""
    return max(int(work / design.outputs**2 / design.signal.positions), 12)


def _random(data: Dataset, request: Request, design: Design) -> Design:
    """The design with white Gaussian taps that never repeat, at its own stride."""
    original, parts = design.require_front_end().filter, design.signal.parts
    size = original.samples + (original.outputs - 1) * original.stride
    taps = np.random.default_rng([request.seed, 5]).standard_normal(size * parts)
    white = original.replace(taps=taps.view(complex) if parts == 2 else taps)
    return quantise(data, request, Learned(white, None))


def _row(method: str, trial: Trial) -> Row:
    design, rotated_db = trial.design, None
    # A rotated frame has echoes at its ends, which `edges = "inside"` rules out.
    if design.signal.edges == "cut":
        codes = to_codes(rotated(trial.traces, np.random.default_rng(0)), design.offset)
        rotated_db = round(Trial(design, Frames(codes, None, "rotated traces")).waveform_db(), 2)
    return Row(
        method=method,
        bits_per_frame=round(design.bits_per_frame),
        waveform_db=round(trial.waveform_db(), 2),
        rotated_db=rotated_db,
    )


def _verdict(data: Dataset, rows: list[Row], traces: int, chosen: Kind, asked: str) -> Verdict:
    """A capture is sparse if echoes describe it with far fewer numbers than Fourier bins do."""
    echoes, bins, level_db = _description_lengths(data.signal, spread_out(data.frames, 60))
    score = {row.method: row.waveform_db for row in rows}
    concise = level_db < -3 and bins >= _BINS_PER_ECHO * echoes
    sparse = not data.measured or concise or score["sparse"] < score["decimation"] - _PROOF_DB
    evidence = f"{echoes:.0f} echoes a frame explain it to {level_db:.0f} dB, which takes {bins} "
    evidence += "Fourier coefficients"
    if not data.measured:
        evidence = f"{data.signal.prior.echoes} echoes a frame explain it down to the noise"
    summary = (
        f"The capture is {'sparse' if sparse else 'not sparse'}: {evidence}. "
        f"At {rows[0].bits_per_frame} bits a frame, sparse recovery gives {score['sparse']:.1f} dB "
        f"on held-out traces and decimation {score['decimation']:.1f} dB. "
        f"The design {CANDIDATES[chosen].outcome}{'' if asked == 'auto' else ', as the spec asks'}."
    )
    return Verdict(sparse=sparse, chosen=chosen, summary=summary, traces=traces, rows=rows)


def _description_lengths(signal: Signal, frames: FloatArray) -> tuple[float, int, float]:
    """The echoes and the fixed Fourier coefficients that reach one error, and that error in dB."""
    noise, total = signal.noise_rms**2, (abs(frames) ** 2).sum()
    everywhere, most = np.ones(frames.shape, bool), 1
    goal = 10 ** (_LEVEL_DB / 10) * total + noise * frames.size
    while True:
        fit = fit_echoes(frames, everywhere, signal.require_pulse(), least=12 * noise, most=most)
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
