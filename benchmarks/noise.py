"""The host decoder's error against SNR, beside its peers. It takes about ten minutes."""

from benchmarks.blind import blind_design, score, unseen_words
from benchmarks.kept import kept
from benchmarks.page import publish, table
from benchmarks.peers import Whitened, peers
from sparserx.model.recovery.host import HostDecoder

FRAMES = 1000


@kept
def measure(case: str, snr_db: int) -> dict[str, object]:
    design = blind_design(case, f"simulate.snr_db={snr_db}")
    z, truth = unseen_words(design, FRAMES)
    problem = design.problem
    found = HostDecoder(problem).decode(z)
    rivals = {name: score(truth, decode(z)).pooled_db for name, decode in peers(problem).items()}
    best = min(rivals, key=rivals.get)
    ours = score(truth, found).pooled_db
    oracle = Whitened(problem).least_squares(z, truth)
    return {
        "Case": f"`{case}`",
        "SNR": snr_db,
        "Host decoder": f"{ours:.2f}",
        "Best peer": f"{rivals[best]:.2f}",
        "Lead": f"{rivals[best] - ours:.2f}",
        "Which peer": best,
        "True positions": f"{score(truth, oracle).pooled_db:.2f}",
    }


def main() -> None:
    rows = [
        measure(case, snr) for case in ["sharp", "smooth", "ultrasound"] for snr in [20, 30, 40]
    ]
    publish(
        "noise",
        f"""
## The host decoder in noise

`python -m benchmarks.noise`. Pooled error in dB over {FRAMES:,} unseen frames, for the default
design at 47 outputs. The pulse and the noise level are learned blindly at each SNR. The
peers are scikit-learn's Gram OMP, scipy's `nnls` (positive amplitudes) and `spgl1`, on the same
matrix and frames. Each is tried with the noise whitened and with the rows made orthonormal,
and OMP both with the true number of echoes and stopping at the noise. The last column is least
squares on the true positions, which no decoder knows.

{table(rows)}
""",
    )


if __name__ == "__main__":
    main()
