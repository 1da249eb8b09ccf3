"""A coverage-guided fuzz of the parsers: any bytes give a result or an `InputError`, and soon.

It needs `pip install atheris`, and is not part of the test suite:

    python -m benchmarks.fuzz table --seconds 60

A fault stops the run with its traceback, and its input is saved in the working folder.
"""

import argparse
import random
import re
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["sparserx"]):
    from sparserx import Design, InputError, load_spec, recover_file
    from sparserx.flow.io import CaptureOptions, read_capture
    from sparserx.flow.io.csv_table import read_matrix, read_table
    from sparserx.flow.io.dump import open_dump
    from sparserx.flow.io.packet_stream import open_packets
    from sparserx.model import link
    from sparserx.model.design.storage import record_text
    from sparserx.model.link.packets import Content, Packet, Pulse, Source, gather
    from tests.coded import random_coded

RELEASED = Path(__file__).parent.parent / "tests/released/designs"
HANG_SECONDS = 20
ODD_WORDS = [
    *b"0 1 -1 2 0.5 1,5 1e308 -1e308 1e-320 1e999 99999999999999999999 4096 65536 nan inf".split(),
    *b'1+2j x null true [] {} "" " # time frame I Q s1 fs dt tdata tlast[3:0] ff 0x'.split(),
    b"",
]


@dataclass(frozen=True)
class Target:
    suffix: str
    read: Callable[[Path], object]
    """Reads the file to its end. It may raise `InputError`, and nothing else."""
    seeds: Callable[[], list[bytes]]
    """Sound files for the fuzzer to start from."""


def tables() -> list[bytes]:
    values = np.random.default_rng(0).integers(-40, 40, (12, 9)).tolist()
    flat = list(enumerate(np.ravel(values)))
    names = ",".join(f"s{n}" for n in range(9))
    rows = [",".join(map(str, row)) for row in values]
    texts = [
        rows,
        [f"frame,{names}", *(f"{n},{row}" for n, row in enumerate(rows))],
        [",0,1,2", "0,0.5,1.5,2.0", "1,1e-3,(1+2j),4.0"],
        ["XInc:;1,0E-08", "Time;A", "(us);(mV)", *(f"{n};{v},5" for n, v in flat)],
        ["# fs = 25 MHz", "t\tI\tQ", *(f"{n % 9}e-8\t{v}\t{-v}" for n, v in flat)],
        ['"Sample Interval",1e-8,s,-1e-8,0', *(f",,,{n}e-8,{v}," for n, v in flat)],
    ]
    return ["\n".join(lines).encode() for lines in texts]


def read_traces(path: Path) -> None:
    with suppress(InputError):
        read_matrix(path)
    # Called directly, since `read_file` would turn any fault of the parser into a message.
    contents = read_table(path)
    for period in None, 9:
        with suppress(InputError):
            read_capture(CaptureOptions(path=path, period=period), contents)


def listings() -> list[bytes]:
    beats = [(n, f"{n * 273:04x}", n % 2) for n in range(6)]
    ila = (
        "Sample in Buffer,Sample in Window,u/m_axis_tdata[15:0],u/m_axis_tlast,u/m_axis_tuser[3:0]"
    )
    bits = "Data:\ntime unit: ns, clk, tvalid, tdata[15..1], tdata[0],\n0, X, X, XXXX, X,\n"
    texts = [
        "".join(f"{word} {last} 0\n" for _, word, last in beats),
        "-5\n16'h0a1f\n0x12\n3.0e+00\n",
        f"{ila}\nRadix - UNSIGNED,UNSIGNED,HEX,HEX,BINARY\n"
        + "".join(f"{n},{n % 4},{word},{last},0010\n" for n, word, last in beats),
        bits + "".join(f"{n}, {last}, 1, {word}, {last},\n" for n, word, last in beats),
    ]
    return [text.encode() for text in texts]


def raw_dumps() -> list[bytes]:
    return [np.arange(-40, 40).astype(dtype).tobytes() for dtype in ("<i2", "<i4", "<f4")]


def read_dump(path: Path) -> None:
    for shape in {}, {"indexed": True}, {"channels": 2, "radix": "decimal"}, {"beat_bytes": 4}:
        with suppress(InputError):
            list(open_dump(path, words=2, word_bits=14, parts=1, **shape).chunks())


CODED = random_coded(parts=2, most_bytes=40, baseline=(8, -1, 6))


def codes() -> list[bytes]:
    frames = np.random.default_rng(0).integers(-128, 128, (16, 26, 2))
    sent = link.send(CODED, frames >> np.arange(16)[:, None, None] % 8, "bytes")
    return [b"".join(sent.values), sent.values[0]]


def read_codes(path: Path) -> None:
    recover_file(CODED, path, waveform=path.with_suffix(".npy"))


@cache
def packet_design() -> Design:
    return Design.load(RELEASED / "real-q.json")


def packets() -> list[bytes]:
    design, streams = packet_design(), []
    for content in Content.WORDS, Content.SPARSE_ECHOES:
        source = Source.of(design, 2, content)
        wire = source.wire(design)
        payload = wire.pack_frame(np.eye(wire.beats, 2, dtype=np.int64)[..., np.newaxis]).tobytes()
        pulses = [Pulse(number, payload, (0, number % 3)) for number in (0, 1, 2, 5, 6)]
        streams.append(b"".join(packet.encode() for packet in gather(source, pulses, 150)))
    return streams


def read_packets(path: Path) -> None:
    design = packet_design()
    with suppress(InputError):
        list(open_packets(path, design).chunks())
    # Few mutations keep a CRC right, so the bytes are also read as one packet with a new CRC.
    path.write_bytes(Packet.decode(path.read_bytes().ljust(16)).encode())
    list(open_packets(path, design).chunks())


def released(pattern: str) -> Callable[[], list[bytes]]:
    files = [path for path in sorted(RELEASED.glob(pattern)) if ".bits" not in path.name]
    return lambda: [path.read_bytes() for path in files]


TARGETS = {
    "table": Target(".csv", read_traces, tables),
    "listing": Target(".csv", read_dump, listings),
    "raw-dump": Target(".bin", read_dump, raw_dumps),
    "packets": Target(".bin", read_packets, packets),
    "design": Target(".json", Design.load, released("*.json")),
    "codes": Target(".bin", read_codes, codes),
    "coded-design": Target(".json", Design.load, lambda: [record_text(CODED).encode()]),
    "spec": Target(".toml", load_spec, released("*.toml")),
}


def mutate(content: bytes, most: int, seed: int) -> bytes:
    """The fuzzer's own mutations, or ones that keep a text's form and so reach deeper into it."""
    rng, lines = random.Random(seed), content.split(b"\n")
    words = list(re.finditer(rb"[\w.+-]+", content))
    if not words or (kind := rng.randrange(6)) < 2:
        return atheris.Mutate(content, most)
    if kind == 2:
        first, last = sorted(rng.randrange(len(lines) + 1) for _ in range(2))
        return b"\n".join(lines[:first] + lines[first:last] * rng.choice([0, 2]) + lines[last:])[
            :most
        ]
    word, odd = rng.choice(words), rng.choice(ODD_WORDS)
    if kind == 3:
        return content.replace(word[0], odd)[:most]
    return (content[: word.start()] + odd + content[word.end() :])[:most]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    target = TARGETS[arguments.target]
    warnings.simplefilter("ignore")
    # The fuzzer ends the process itself, so the folder is left for the system to clear.
    folder = Path(tempfile.mkdtemp(prefix="sparserx-fuzz-"))
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(target.seeds()):
        (corpus / str(number)).write_bytes(seed)

    def try_one(content: bytes) -> None:
        if target.suffix != ".bin" and len(content) % 8:
            # Most mutations would only be refused as not being text.
            content = content.decode(errors="ignore").replace("\0", "0").encode()
        (path := folder / f"input{target.suffix}").write_bytes(content)
        with suppress(InputError):
            target.read(path)

    limits = [f"-max_total_time={arguments.seconds}", f"-timeout={HANG_SECONDS}"]
    atheris.Setup([sys.argv[0], str(corpus), *limits], try_one, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
