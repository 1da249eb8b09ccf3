"""Scores and times every method on a study's test frames."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sparserx.flow.reproduce.ls_mbd.study import WARM_START, Study
from sparserx.flow.reproduce.results import Row
from sparserx.model.arrays import FloatArray
from sparserx.model.decoders import make_decoder
from sparserx.model.lsmbd.encoder import operations
from sparserx.model.lsmbd.examples import Examples, set_errors_db
from sparserx.model.lsmbd.lista import LAYERS
from sparserx.model.lsmbd.pulse import pulse_error
from sparserx.model.lsmbd.settings import FINE_UNFOLDING, UNFOLDING
from sparserx.model.progress import tracked
from sparserx.model.scores import SUCCESS_DB, Score, aligned

OURS = "sparserx"


@dataclass(frozen=True)
class Outcome:
    results: list[Row]
    run_times: list[Row]
    echoes: FloatArray
    """What LS-MBD finds in the test frames at 47 outputs."""


def evaluate(study: Study) -> Outcome:
    """A row for each method and size, and each method's time at 47 outputs."""
    results, run_times, found = [], [], np.empty(0)
    sizes = sorted({*study.budget.outputs, *study.budget.our_outputs}, reverse=True)
    for outputs in tracked(study.progress, "Testing", sizes):
        for method, (decode, settings) in _decoders(study, outputs).items():
            label = {"method": method, "pulse": study.name, "outputs": outputs}
            echoes = decode()
            results.append(label | scores(study.test[1], echoes) | settings)
            if outputs == WARM_START and "true pulse" not in method:
                timed = _one_lista_run(study) if method == "LS-MBD-L" else decode
                run_times.append(label | {"microseconds_per_frame": _time(timed)})
                found = echoes if method == "LS-MBD" else found
    return Outcome(results, run_times, found)


def _decoders(study: Study, outputs: int) -> dict[str, tuple[Callable[[], FloatArray], Row]]:
    """For each method, a call that decodes the test frames, and the settings to report."""
    decoders: dict[str, tuple[Callable[[], FloatArray], Row]] = {}
    frames = study.test[0]
    if outputs in study.budget.outputs:
        for method, receiver in study.receivers(outputs).items():
            settings = {"lambda": receiver.unfolding.penalty, "c": receiver.unfolding.decay}
            decoders[method] = partial(receiver.recover, frames), settings
        run = study.budget.outputs.index(outputs)
        decoders["LS-MBD-L"] = lambda: study.lista[0].recover(frames)[run], {}
    if outputs in study.budget.our_outputs:
        ours = study.our_design(outputs)
        host, z = make_decoder(ours), study.our_words(ours)
        decoders[OURS] = lambda: host.solve(z).echoes, {}
    return decoders


def _one_lista_run(study: Study) -> Callable[[], FloatArray]:
    """All its sizes decode side by side, so each one's frames count."""
    return lambda: np.concatenate(study.lista[0].recover(study.test[0]))


def _time(decode: Callable[[], FloatArray]) -> float:
    start = time.perf_counter()
    frames = len(decode())
    return round((time.perf_counter() - start) / frames * 1e6, 1)


def scores(truth: FloatArray, echoes: FloatArray) -> Row:
    """`error_db` is the paper's figure for a set of 100 frames, averaged over the sets."""
    truth, echoes = aligned(truth, echoes)
    sets, score = set_errors_db(truth, echoes), Score.of(truth, echoes)
    return {
        "error_db": round(float(sets.mean()), 1),
        "pooled_db": round(score.pooled_db, 1),
        "sets_passed": float((sets <= SUCCESS_DB).mean()),
        "frames_passed": score.share,
    }


def stage_one_rows(study: Study) -> list[Row]:
    return [
        {
            "pulse": study.name,
            "recipe": recipe,
            "epochs": len(history.losses),
            "pulse_error": float(f"{pulse_error(study.case.pulse, pulse):.1e}"),
            "loss": float(f"{history.losses[-1][0]:.1e}"),
        }
        for recipe, (pulse, history) in study.pulses.items()
    ]


def generalisation_row(study: Study) -> Row:
    """How far the test error lies above the training error, at 47 outputs."""
    count = len(study.test[0])
    seen = study.examples.frames[:count], study.examples.echoes[:count]
    # Made as the training frames are, so that the pulse's own error counts on neither side.
    fresh = Examples.encode(study.dictionary, study.test[1] @ study.dictionary.T, FINE_UNFOLDING)
    unseen = fresh.frames, fresh.echoes
    run = study.budget.outputs.index(WARM_START)
    methods = {
        "ls_mbd_db": study.learned(WARM_START).recover,
        "ls_mbd_l_db": lambda frames: study.lista[0].recover(frames)[run],
    }
    row: Row = {"pulse": study.name}
    for name, recover in methods.items():
        test, training = (set_errors_db(x, recover(y)).mean() for y, x in (unseen, seen))
        row[name] = round(float(test - training), 1)
    return row


def cost_rows(study: Study) -> list[Row]:
    """Numbers stored, and products for one frame, at 47 outputs. Decoding counts zeros too."""
    samples, positions, outputs = study.case.samples, study.case.positions, WARM_START
    direct, by_fft = operations(samples, outputs)
    taps = samples + outputs - 1
    fista = UNFOLDING.iterations * positions**2
    costs = [
        ("G-MBD", direct, None, fista),
        *[(method, taps, by_fft, fista) for method in ("GS-MBD", "FS-MBD", "LS-MBD")],
        ("LS-MBD-L", taps, by_fft, LAYERS * positions**2),
        (OURS, len(study.our_design(outputs).require_front_end().taps), None, None),
    ]
    return [
        {
            "method": method,
            "pulse": study.name,
            "stored": stored,
            "compress_direct": direct,
            "compress_by_fft": fft,
            "decode": decode,
        }
        for method, stored, fft, decode in costs
    ]
