"""Separation of radar pulses and of speech, through `separate`."""

import os
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from scipy.signal import istft, stft

from benchmarks.page import publish, table
from sparserx.flow.separate import separate
from sparserx.model.decoders.textbook import textbook_sl0
from sparserx.model.separation.mixing import angles_between
from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation, sir_db

RATE = 16_000
RADAR_SEEDS = range(5000, 5040)


def speech(clips=(0, 1, 2), degrees=(15, 45, 75)):
    """The mixing matrix and (samples, sources) clips at equal power, cut to the shortest."""
    paths = sorted(Path(os.environ["SPARSERX_DATA"], "speech").glob("*.wav"))
    waves = [soundfile.read(paths[clip])[0] for clip in clips]
    sources = np.stack([wave[: min(map(len, waves))] for wave in waves], axis=1)
    angles = np.radians(degrees)
    return np.array([np.cos(angles), np.sin(angles)]), 0.04 * sources / sources.std(axis=0)


def textbook_speech(matrix, mixtures):
    """Textbook SL0 on SciPy's STFT, with Hann windows that overlap by three quarters."""
    spectra = stft(mixtures.T, nperseg=1024, noverlap=768)[2]
    bins = textbook_sl0(matrix, spectra.reshape(len(matrix), -1).T, 1e-6)
    sources = istft(bins.T.reshape(-1, *spectra.shape[1:]), nperseg=1024, noverlap=768)[1]
    return sources.T[: len(mixtures)]


def speech_row(folder, clips):
    matrix, sources = speech(clips)
    soundfile.write(folder / "mix.wav", sources @ matrix.T, RATE)
    result = separate(folder / "mix.wav", folder / "speech", sources=3)
    ours = sir_db(sources, np.stack([soundfile.read(path)[0] for path in result.files], axis=1))
    textbook = sir_db(sources, textbook_speech(matrix, sources @ matrix.T))
    return {
        "Clips, left to right": ", ".join(str(clip + 1) for clip in clips),
        "Worst direction, degrees": f"{angles_between(matrix, result.mixing).diagonal().max():.2f}",
        "Ours, blind, dB": f"{ours:.2f}",
        "SL0, true matrix, dB": f"{textbook:.2f}",
        "Gain, dB": f"{ours - textbook:.2f}",
    }


def radar_row(folder, snr_db, blind):
    scores = []
    for seed in RADAR_SEEDS:
        scene = Scene.radar(snr_db, seed=seed)
        np.save(folder / "mix.npy", scene.mixtures)
        mixing = None if blind else scene.matrix
        result = separate(folder / "mix.npy", folder / "radar", sources=5, mixing=mixing)
        found = np.stack([np.load(path) for path in result.files], axis=1)
        nearest = angles_between(scene.matrix, result.mixing).argmin(axis=1)
        scores.append(correlation(scene.sources, found[:, nearest]))
    return {
        "SNR, dB": snr_db,
        "Matrix": "estimated" if blind else "given",
        "Mean correlation": f"{np.mean(scores):.4f}",
        "Median": f"{np.median(scores):.4f}",
        "Worst": f"{min(scores):.4f}",
    }


def main():
    with TemporaryDirectory() as name:
        folder = Path(name)
        orders = [clips for clips in permutations(range(3)) if clips[0] < clips[2]]
        voices = [speech_row(folder, clips) for clips in orders]
        points = (10, False), (20, False), (30, False), (30, True)
        pulses = [radar_row(folder, snr_db, blind) for snr_db, blind in points]
    publish(
        "separation",
        f"""## Separating speech and radar pulses

`python -m benchmarks.separation`. Both use `separate` with its defaults.

Three CMU ARCTIC clips (`aew_a0001`, `aew_a0002`, `axb_a0004`) at equal power, from 15, 45 and 75
degrees, in a 16-bit stereo WAV. The figures are mean SIR.
The method's constants were tuned on other triples and directions, but
these clips were among them. Clips 1 and 2 are one speaker, which is hardest with them either side.

{table(voices)}

The five radar signals on three antennas, over {len(RADAR_SEEDS)} Gaussian matrices (seeds from
{RADAR_SEEDS[0]}).

{table(pulses)}
""",
    )


if __name__ == "__main__":
    main()
