"""The paper's method beside ours, each timed for the very training that it is scored on."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

from threadpoolctl import threadpool_limits

from benchmarks.kept import kept
from benchmarks.ls_mbd import SEED
from benchmarks.page import publish, table
from sparserx.flow.reproduce.ls_mbd import QUICK
from sparserx.flow.reproduce.ls_mbd.results import scores
from sparserx.flow.reproduce.ls_mbd.study import WARM_START, Study
from sparserx.model.recovery.host import HostDecoder

PULSE = "smooth"
BUDGET = QUICK[PULSE]


def timed(call):
    start = time.process_time()
    return call(), time.process_time() - start


def row(method, echoes, design_seconds, decode, tries):
    score = scores(echoes, decode())
    seconds = min(repeat(decode, timer=time.process_time, number=1, repeat=tries))
    return {
        "Method": method,
        "Error, dB": score["error_db"],
        "Pooled, dB": score["pooled_db"],
        "Frames at -50 dB": f"{score['frames_passed']:.1%}",
        "Design, s": f"{design_seconds:.0f}",
        "Decode, us a frame": f"{1e6 * seconds / len(echoes):,.1f}",
    }


@kept
def measure():
    """The rows, and the seconds of LS-MBD's three steps. A new folder has no checkpoints."""
    with TemporaryDirectory() as folder, threadpool_limits(1):
        study = Study(PULSE, BUDGET, Path(folder), SEED)
        frames, echoes = study.test
        steps = [timed(lambda: study.pulse)[1], timed(lambda: study.filters)[1]]
        receiver, tuning = timed(lambda: study.learned(WARM_START))
        ours, seconds = timed(lambda: study.our_design(WARM_START))
        decoder, words = HostDecoder(ours.problem, threads=1), study.our_words(ours)
        return [
            row("LS-MBD", echoes, sum(steps) + tuning, lambda: receiver.recover(frames), 1),
            row("sparserx", echoes, seconds, lambda: decoder.decode(words), 20),
        ], [*steps, tuning]


def main():
    rows, (pulse, training, tuning) = measure()
    publish(
        "ls_mbd_speed",
        f"""
## The paper's method beside ours

`python -m benchmarks.ls_mbd_speed`. Processor time on one core, for `{PULSE}` at {WARM_START}
outputs, with both scored on the same {BUDGET.test_sets} sets of 100 frames. LS-MBD gets
{BUDGET.training.epochs} epochs with our short-run optimiser settings, which is enough for the -50
dB that its paper claims after 1,000. It runs in our compiled loop, which is faster than plain
torch.

{table(rows)}

LS-MBD's design time is {pulse:.0f} s for the pulse, {training:.0f} s for the filter and
{tuning:.0f} s to choose lambda and c. Ours covers the pulse, the filter and the core's schedule.
""",
    )


if __name__ == "__main__":
    main()
