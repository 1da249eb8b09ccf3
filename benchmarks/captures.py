"""Measured captures: waveform error, thickness, and the choice against Fourier bins.

Needs `SPARSERX_DATA` to name a folder that holds the two public captures.
"""

import csv
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.io import loadmat
from scipy.signal import hilbert, resample

import sparserx
from benchmarks.instruments import INSTRUMENTS
from benchmarks.kept import kept
from benchmarks.page import publish, table
from sparserx.flow.io import CaptureOptions, read_capture
from sparserx.model.arrays import join_parts, split_parts
from sparserx.model.dataset import Dataset, to_codes
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.echoes.scores import EchoScores
from sparserx.model.learning.choice import choose_design, rebuild, rotated
from sparserx.model.learning.designer import Request
from sparserx.model.learning.pulse import SignalOptions, learn_signal
from sparserx.model.scores import error_db

EXAMPLES = Path(__file__).parent.parent / "examples"
MM_A_SECOND = 6300e3 / 2
"""Of thickness, between two back-wall echoes in this aluminium."""
SEED = 2024


def block_traces(folder):
    """The ultrasound capture's held-out gated codes, and which of them are pulse-echo."""
    data = loadmat(next(Path(folder).rglob("contact_notch*.mat")), simplify_cells=True)["exp_data"]
    odd = (data["tx"] % 2 == 1) & (data["rx"] % 2 == 1)
    return np.rint(128 * data["time_data"][150:, odd].T).astype(int), (data["tx"] == data["rx"])[
        odd
    ]


def waveform_db(design, codes):
    """The pulse convolved with the reported echoes, against the codes less their offset."""
    echoes = sparserx.recover(design, sparserx.compress(design, codes)).echoes
    rebuilt = np.array([np.convolve(row, design.signal.pulse, "valid") for row in echoes])
    return float(error_db(codes - join_parts(design.front_end.offset), rebuilt))


def full_rate_thickness(codes, rate):
    """From the peaks of each half's envelope. It shares no code with the product."""
    envelope = abs(hilbert(resample(codes - np.median(codes), 32 * codes.shape[1], axis=1)))
    first, second = (half.argmax(axis=1) for half in np.split(envelope, 2, axis=1))
    return (second + envelope.shape[1] // 2 - first) / 32 / rate * MM_A_SECOND


def listed_thickness(design, codes):
    """From the strongest echo in each half of the gate, in the CSV that `recover` writes."""
    with TemporaryDirectory() as folder:
        words, listed = Path(folder, "z.npy"), Path(folder, "echoes.csv")
        np.save(words, sparserx.compress(design, codes))
        sparserx.recover_file(design, words, listed)
        rows = list(csv.DictReader(listed.read_text().splitlines()))
    times, middle = (
        np.full((len(codes), 2), np.nan),
        np.mean(design.adc.gate) / design.adc.sample_rate,
    )
    for row in sorted(rows, key=lambda row: abs(float(row["amplitude"]))):
        times[int(row["frame"]), int(float(row["time"]) > middle)] = float(row["time"])
    return (times[:, 1] - times[:, 0]) * MM_A_SECOND


def fourier_db(train, held_out, outputs, bits):
    """The training traces' strongest bins, each with its own scale, at the best headroom."""
    spectra, unseen, top = np.fft.rfft(train), np.fft.rfft(held_out), 2 ** (bits - 1) - 1
    order = np.argsort(-(abs(spectra) ** 2).mean(axis=0))
    words = np.cumsum(np.where(2 * order % train.shape[1] == 0, 1, 2))
    kept, rebuilt, errors = order[words <= outputs], np.zeros_like(unseen), []
    peaks = abs(split_parts(spectra[:, kept])).max(axis=(0, 2))
    for step in (headroom * peaks / top for headroom in (1, 2, 4)):
        rounded = np.rint(split_parts(unseen[:, kept] / step)).clip(-top - 1, top)
        rebuilt[:, kept] = step * join_parts(rounded)
        errors.append(error_db(held_out, np.fft.irfft(rebuilt, train.shape[1])))
    return float(min(errors))


def against_fourier(options, settings):
    """For each (share of the samples, bits): the design without its core, verdict and baseline."""
    capture = read_capture(options)
    frames, held_out = (join_parts(c - capture.offset) for c in (capture.train, capture.held_out))
    signal = learn_signal(frames, SignalOptions()).signal
    held_out = held_out[:: len(held_out) // 100 + 1]
    codes = to_codes(held_out, capture.offset)
    data = Dataset(signal, capture.adc, capture.offset, frames, signal.measured, codes)
    for ratio, bits in settings:
        outputs = frames.shape[1] // ratio
        compression = CompressionOptions(outputs=outputs, output_bits=bits)
        design, verdict = choose_design(data, Request("bench", compression, effort=0))
        ours = float(error_db(held_out, rebuild(design, held_out)))
        yield design, verdict, ours, fourier_db(frames, held_out, outputs, bits)


def _block_rows():
    codes, pulse_echo = block_traces(os.environ["SPARSERX_DATA"])
    turned = rotated(codes, np.random.default_rng(SEED))
    for outputs in 150, 75:
        design = sparserx.design(EXAMPLES / "ultrasound.toml", {"compression.outputs": outputs})
        truth = full_rate_thickness(codes[pulse_echo], design.adc.sample_rate)
        miss = abs(listed_thickness(design, codes[pulse_echo]) - truth).max()
        traces = codes - join_parts(design.front_end.offset)
        scores = EchoScores.of(design.signal, traces, rebuild(design, traces))
        rivals = {row["method"]: row["waveform_db"] for row in design.provenance["verdict"]["rows"]}
        yield {
            "Outputs": outputs,
            "Waveform, dB": f"{waveform_db(design, codes):.1f}",
            "Rotated, dB": f"{waveform_db(design, turned):.1f}",
            "Random filter, dB": f"{rivals['random']:.1f}",
            "Decimation, dB": f"{rivals['decimation']:.1f}",
            "Worst thickness error, mm": f"{miss:.3f}",
            "Missed echoes": f"{scores.missed:.1%}",
            "False echoes": f"{scores.false:.1%}",
            "Timing, samples rms": f"{scores.timing_rms:.2f}",
            "Amplitude, rms": f"{scores.amplitude_rms:.0%}",
        }


def _choice_rows(folder):
    captures = {"ground radar": sparserx.load_spec(EXAMPLES / "ground-radar.toml").capture}
    for name, instrument in INSTRUMENTS.items():
        np.save(folder / f"{name}.npy", instrument(495, np.random.default_rng(SEED)))
        captures[f"{name} (simulated)"] = CaptureOptions(path=folder / f"{name}.npy")
    for name, options in captures.items():
        for design, verdict, ours, fourier in against_fourier(options, [(4, 16), (8, 8), (16, 12)]):
            yield {
                "Capture": name,
                "Verdict": "sparse" if verdict.sparse else "not sparse",
                "Outputs": f"{design.outputs} of {design.signal.samples}",
                "Bits": design.output_bits,
                "Design": verdict.chosen,
                "Waveform, dB": f"{ours:.1f}",
                "Fourier bins, dB": f"{fourier:.1f}",
                "Lead, dB": f"{fourier - ours:+.1f}",
            }


@kept
def block_table():
    return table(list(_block_rows()))


@kept
def choice_table():
    with TemporaryDirectory() as folder:
        return table(list(_choice_rows(Path(folder))))


def main():
    blocks, choices = block_table(), choice_table()
    publish(
        "captures",
        f"""## Fixed words on measured captures

`python -m benchmarks.captures`. `examples/ultrasound.toml` trains where both elements are even,
and is scored on the 528 traces where both are odd, with 8-bit outputs and the host decoder. 150
outputs are a quarter of the bits and 75 an eighth. The waveform is the pulse convolved with the
reported echoes. Thickness comes from the CSV's strongest echo in each half of the gate, on all 32
held-out pulse-echo traces, against the envelope peaks of the full-rate trace.

{blocks}

Below, the pulse, the ADC and the method are all left to the defaults. The baseline keeps the
training traces' strongest Fourier bins, and scales each to 1, 2 or 4 times its own peak, whichever
scores best. Both are scored on about 100 held-out traces. The simulated instruments are in
`benchmarks/instruments.py`.

{choices}""",
    )


if __name__ == "__main__":
    main()
