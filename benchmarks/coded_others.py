"""Coded designs on instruments that the method was not developed on."""

import os
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from benchmarks import instruments, public
from benchmarks.coded import leads, measure, row
from benchmarks.page import publish, table


def _array_probe():
    """A second Bristol capture, of another probe and block, whose back wall clips."""
    path = Path(os.environ["SPARSERX_DATA"], "ultrasound", "exp_data.mat7.mat")
    fields = loadmat(path, simplify_cells=True)["exp_data"]
    codes = np.rint(128 * fields["time_data"].T).astype(np.int16)
    return public.by_element(codes, fields["tx"], fields["rx"])


def _simulated(instrument):
    return [instrument(400, np.random.default_rng(seed)) for seed in (0, 41)]


CAPTURES = {
    "second array probe": _array_probe,
    "immersion, simulated": lambda: _simulated(instruments.immersion),
    "lidar, simulated": lambda: _simulated(instruments.lidar),
}
REQUESTS = [("second array probe", -20), *((name, None) for name in CAPTURES)]


def report(results):
    publish(
        "coded_others",
        f"""
## Coded designs on other instruments

`python -m benchmarks.coded_others`. The method and the columns are those of the section above. A
request of *nothing* compresses a capture down to its own noise.

{table([row(figures) for figures in results])}

The worst lead over the stock codecs is {min(leads(figures)[1] for figures in results):.2f}.
""",
    )


if __name__ == "__main__":
    report([measure(name, *CAPTURES[name](), error_db) for name, error_db in REQUESTS])
