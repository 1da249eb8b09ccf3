"""Seven public captures, each split into training and test traces that share no element or run."""

import os
from pathlib import Path

import h5py
import numpy as np
from scipy.io import loadmat


def by_element(traces, transmitter, receiver):
    odd = np.ravel(transmitter) % 2 + np.ravel(receiver) % 2
    return traces[odd == 0], traces[odd == 2]


def _by_runs(traces):
    """The third of every five of 25 equal runs is for testing."""
    run = 25 * np.arange(len(traces)) // len(traces)
    return traces[run % 5 != 2], traces[run % 5 == 2]


def _aluminium(path):
    fields = loadmat(path, simplify_cells=True)["exp_data"]
    codes = np.rint(128 * fields["time_data"][150:].T).astype(np.int8)
    return by_element(codes, fields["tx"], fields["rx"])


def _copper(path):
    traces = np.hstack(list(loadmat(path, simplify_cells=True)["data"])).T
    return by_element(traces, *np.indices((32, 32)))


def _c_scan(path):
    scan = loadmat(path, variable_names=["ptxy"])["ptxy"]
    return _by_runs(scan.reshape(len(scan), -1, order="F").T.astype(np.int8))


def _ground_radar(path):
    return _by_runs(np.frombuffer(path.read_bytes()[1024:], "<u2").reshape(-1, 512)[:, 2:])


def _tank(path):
    with h5py.File(path) as file:
        pairs = file["sessions/session_0/group_0/entry_0/result/frame"][:, 0]
    return _by_runs(pairs["real"] + 1j * pairs["imag"])


CAPTURES = {
    "aluminium": ("ultrasound/contact_notch_aluminium.mat", _aluminium),
    "copper": ("immersion/ArrayCuBlockStationary.mat", _copper),
    "c-scan": ("immersion/PlaneScan3D_PlexiAluFBH.mat", _c_scan),
    "ground-radar": ("ground-radar/FILE____032.DZT", _ground_radar),
    "tank": ("radar/small_tank.h5", _tank),
    "uwb": ("radar/uwb_responses.npz", lambda path: _by_runs(np.load(path)["responses"])),
    "spad": ("time-of-flight/spad_histograms.npz", lambda path: _by_runs(np.load(path)["counts"])),
}


def load(name):
    """(frames, samples) training and test traces, in the file's own codes."""
    file, read = CAPTURES[name]
    return read(Path(os.environ["SPARSERX_DATA"], file))


def write_spec(folder, train, test):
    """A spec that names only the two files, as a new user's would."""
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "train.npy", train)
    np.save(folder / "test.npy", test)
    keys = 'path = "train.npy"\nheld_out_path = "test.npy"\ntime_axis = 1\n'
    (folder / "spec.toml").write_text(f"[capture]\n{keys}")
    return folder / "spec.toml"
