"""The designs that the core's benchmarks share."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sparserx
from sparserx.model.design import Design

SEPARATION = Path(__file__).parent.parent / "examples" / "separation.toml"


def gaussian_design(*overrides: str) -> Design:
    """A core for a 32 x 128 Gaussian matrix and 5 signed Gaussian non-zeros."""
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "matrix.npy"), np.random.default_rng(2021).standard_normal((32, 128)))
        spec = Path(folder, "gaussian.toml")
        spec.write_text('[matrix]\npath = "matrix.npy"\n[signal]\nechoes = 5\n', encoding="utf-8")
        return sparserx.design(spec, overrides)
