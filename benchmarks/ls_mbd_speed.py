"""The paper's method beside ours: fewest outputs, design time and decode time.

It reads the trained filters and the errors that `benchmarks.ls_mbd` leaves in the cache.
"""

import json
import sys
import time
from dataclasses import replace
from timeit import repeat

import numpy as np
import torch

from benchmarks.ls_mbd import FIGURES, FOLDER, LONG, SEED, fewest_outputs
from benchmarks.page import publish, table
from sparserx.flow.reproduce.ls_mbd.results import OURS
from sparserx.flow.reproduce.ls_mbd.study import WARM_START, Study
from sparserx.flow.reproduce.results import select
from sparserx.flow.steps.design import design
from sparserx.model.lsmbd.compression import learn_filters
from sparserx.model.lsmbd.encoder import Encoder
from sparserx.model.lsmbd.examples import SET
from sparserx.model.lsmbd.settings import FILTER_TRAINING, FILTER_UNFOLDING
from sparserx.model.lsmbd.training import Job
from sparserx.model.recovery.host import HostDecoder

PAPER_STEPS = FILTER_TRAINING.epochs * FILTER_TRAINING.frames // FILTER_TRAINING.batch
TIMED_STEPS = 20


def best_seconds(call, tries):
    return min(repeat(call, number=1, repeat=tries))


def plain_batch_seconds(receiver, frames):
    """One batch through all 15,000 layers as torch operations, as the paper runs them."""
    compression = receiver.compressions[0]
    matrix, z = (
        torch.tensor(values[np.newaxis], dtype=torch.float32)
        for values in (compression @ receiver.dictionary, frames[:SET] @ compression.T)
    )
    encoder = Encoder([replace(receiver.unfolding, traced=receiver.unfolding.iterations)], z)
    return best_seconds(lambda: encoder(matrix, z), 2)


def step_seconds(study):
    """One training step of stage two."""
    moments = []
    learn_filters(
        [study.filters[WARM_START].filter],
        [FILTER_UNFOLDING],
        study.examples,
        study.validation,
        training=replace(FILTER_TRAINING, frames=TIMED_STEPS * FILTER_TRAINING.batch, epochs=1),
        job=Job(progress=lambda *_: moments.append(time.perf_counter())),
    )
    return float(np.median(np.diff(moments)))


def rows(pulse, results):
    study = Study(pulse, LONG[pulse], FOLDER, SEED)
    frames, receiver = study.test[0], study.learned(WARM_START)
    start = time.perf_counter()
    ours = design(pulse, {"seed": SEED})
    our_design = time.perf_counter() - start
    decoder, words = HostDecoder(ours.problem), study.our_words(ours)
    our_decode = best_seconds(lambda: decoder.decode(words), 20) / len(frames)
    plain, step = plain_batch_seconds(receiver, frames), step_seconds(study)
    fast = best_seconds(lambda: receiver.recover(frames), 2) / len(frames)
    methods = [
        ("LS-MBD, plain torch", "LS-MBD", plain * PAPER_STEPS, plain / SET),
        ("LS-MBD, compiled loop", "LS-MBD", step * PAPER_STEPS, fast),
        (OURS, OURS, our_design, our_decode),
    ]
    return [
        {
            "Pulse": f"`{pulse}`",
            "Method": label,
            "Fewest outputs": fewest_outputs(results, method) or "none",
            "Design, s": f"{designing:,.0f}" + " (extrapolated)" * (method != OURS),
            "Times ours": f"{designing / our_design:,.0f}",
            "Decode, us a frame": f"{decoding * 1e6:,.1f}",
            "Times ours ": f"{decoding / our_decode:,.0f}",
        }
        for label, method, designing, decoding in methods
    ]


def main():
    if not FIGURES.exists():
        sys.exit("Run `python -m benchmarks.ls_mbd` first: it trains the filters that this times.")
    results = json.loads(FIGURES.read_text(encoding="utf-8"))["results"]
    lines = [row for pulse in LONG for row in rows(pulse, select(results, pulse=pulse))]
    publish(
        "ls_mbd_speed",
        f"""
## The paper's method beside ours

`python -m benchmarks.ls_mbd_speed`, on {torch.get_num_threads()} CPU cores. The target is 100 times
on both times. The fewest outputs that reach -50 dB come from the tables of LS-MBD and its
baselines, which try the paper's method down to 40 and ours down to 23. Times are at 47 outputs, on
the same frames. Our design time is measured, and covers the pulse, the filter and the core. The
paper's is one measured step multiplied by its {PAPER_STEPS:,}, without stage one or the search over
lambda and c; for plain torch the step is only the forward pass. The compiled loop that sparserx
uses for the same layers is several times faster than plain torch.

{table(lines)}
""",
    )


if __name__ == "__main__":
    main()
