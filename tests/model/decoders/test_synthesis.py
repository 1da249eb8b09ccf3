"""The compiled decoder against the manual's five steps, written plainly."""

import numpy as np
import pytest

from sparserx.model import link
from sparserx.model.arrays import join_parts
from sparserx.model.decoders import make_decoder
from tests.coded import random_coded


def convolved(blocks, matrix):
    half = len(matrix) // blocks.shape[1] // 2
    return np.hstack([np.roll(blocks, -k, axis=0) for k in range(-half, half + 1)]) @ matrix


def by_the_manual(codec, row):
    bank, (first, *middle, last) = codec.bank, codec.synthesis.layers
    q = row[2:].reshape(bank.blocks, bank.bands)
    m = 1 + convolved(abs(q).mean(axis=1, keepdims=True), np.full((3, 1), 1 / 3))
    s = q / (1 + abs(q))
    h = convolved(np.hstack([q / m, s, abs(s)]), first).clip(0)
    for layer in middle:
        h = h + convolved(h, layer).clip(0)
    u, gain = convolved(h, last), bank.gains[row[0, 0]]
    values = convolved(q + 0.6 * u / np.sqrt(1 + u**2), codec.synthesis.taps)
    values = values.reshape(-1, bank.parts)[: bank.samples] * (gain and 2**16 / gain)
    live = bank.samples - bank.padding
    values[:live] += row[1] * 2.0 ** (bank.baseline.shift if bank.baseline else 0)
    values[:live] += codec.synthesis.level
    values[live:] += bank.fill - bank.offset
    return join_parts(values)


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"stride": 1, "span": 7, "samples": 900},
        {"stride": 3, "parts": 2, "samples": 10, "baseline": (4, -2, 8), "offset": 9},
        {"stride": 8, "padding": 3, "most_bytes": 12, "baseline": (8, 1, 4)},
    ],
)
def test_it_does_what_the_manual_says(shape):
    design, rng = random_coded(**shape), np.random.default_rng(0)
    codec, (first, last) = design.codec, design.codec.synthesis.layers
    layers = first / 4, rng.standard_normal((40, 8)) / 6, last / 8
    synthesis = codec.synthesis.replace(layers=layers, level=rng.random(codec.bank.parts))
    design = design.replace(codec=codec.replace(synthesis=synthesis))
    codes = rng.integers(-128, 128, (40, codec.bank.samples, codec.bank.parts))
    rows = link.send(design, codes >> (np.arange(40) % 8)[:, None, None]).values
    wanted = np.array([by_the_manual(design.codec, row) for row in rows])
    found = make_decoder(design).rebuild(rows)
    assert np.allclose(found, wanted, atol=1e-4 * abs(wanted).max())
