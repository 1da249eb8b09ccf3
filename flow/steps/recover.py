"""The `recover` step: from output words to echoes, rebuilt traces and flags."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sparserx.flow.io.code_stream import open_code_stream
from sparserx.flow.io.dump import Radix, open_dump
from sparserx.flow.io.files import array_writer, check_output
from sparserx.flow.io.packet_stream import PacketStream, open_packets
from sparserx.flow.io.words import WordArray, holds_words
from sparserx.flow.steps.listing import Listing
from sparserx.model.arrays import FloatArray, IntArray, join_parts
from sparserx.model.decoders import Decoded, DecoderName, make_decoder
from sparserx.model.design import Design
from sparserx.model.echoes.finder import THRESHOLD, Echoes
from sparserx.model.errors import InputError
from sparserx.model.link.packets import Content
from sparserx.model.progress import Progress, silent
from sparserx.model.status import Status

Stream = Literal["front-end", "core", "sparse-core"]
_ENDINGS = {"echoes": [".npy", ".csv"], "plot": [".png", ".svg", ".pdf"]}


@dataclass(frozen=True)
class Recovered:
    """What `recover` gives: `echoes`, `waveform` and `flags`, with a row for each frame."""

    design: Design
    decoded: Decoded

    @property
    def echoes(self) -> FloatArray:
        """(frames, positions): the unit-norm pulse convolved with them gives ADC codes.

        For a `[matrix]` design they are the sources, in the user's units.
        """
        echoes, design = self.decoded.echoes, self.design
        return self._rows(echoes * design.adc.step if design.kind == "matrix" else echoes)

    @property
    def waveform(self) -> FloatArray:
        """(frames, samples): the gated traces in ADC codes, offset included, or measurements."""
        design, traces = self.design, self.decoded.waveforms(self.design.signal)
        if design.kind == "matrix":
            return self._rows(traces * design.adc.step)
        return self._rows(design.adc.levels(traces + join_parts(design.offset).item()))

    def _rows(self, values: FloatArray) -> FloatArray:
        """In single precision, with zeros for each frame that was lost."""
        lost = self.decoded.status & Status.LOST > 0
        values = np.where(lost[:, np.newaxis], 0, values) if lost.any() else values
        return values.astype(_single(self.design), copy=False)

    def listed(self, threshold: float = THRESHOLD) -> Echoes:
        """The echoes that a CSV list would hold, with their times in samples of a frame."""
        return Listing(self.design, threshold=threshold).echoes(self.decoded)

    @property
    def flags(self) -> NDArray[np.uint8]:
        """Each frame's status bits, as on `m_axis_tuser`."""
        return self.decoded.status.astype(np.uint8)

    @property
    def steps(self) -> FloatArray:
        """(frames,): the step with which a coded design sent each frame, in ADC codes."""
        if self.decoded.steps is None:
            raise InputError(f"a {self.design.kind} design has no step for each frame")
        return self.decoded.steps.astype(np.float32)


@dataclass(frozen=True)
class RecoveredFile:
    """What `recover_file` wrote."""

    frames: int
    decoder: str
    flagged_frames: dict[str, int]
    notes: list[str]
    """What was wrong with a dump, and left out of it."""
    written: list[Path]


def _single(design: Design) -> type:
    return np.complex64 if design.signal.parts == 2 else np.float32


def recover(design: Design, words: NDArray[Any], decoder: DecoderName = "host") -> Recovered:
    """Decode the (frames, outputs) words that `compress` gives.

    `core` is the bit-true SL0 core, `float` the same network in floating point, `host` the most
    accurate solver, and `fista` the LS-MBD paper's. For example,
    `recover(design, words, "core").echoes` is (frames, positions).
    """
    decode = make_decoder(design, decoder).decode
    chunks = WordArray(design, np.asarray(words)).chunks()
    return Recovered(design, Decoded.join([_decoded(decode, *chunk) for chunk in chunks]))


def recover_file(
    design: Design,
    words: Path | str,
    output: Path | str | None = None,
    *,
    waveform: Path | str | None = None,
    flags: Path | str | None = None,
    steps: Path | str | None = None,
    plot: Path | str | None = None,
    threshold: float = THRESHOLD,
    velocity: float | None = None,
    capture: Path | str | None = None,
    times: Path | str | None = None,
    link: bool = False,
    decoder: DecoderName = "host",
    stream: Stream = "front-end",
    channels: int = 1,
    radix: Radix | None = None,
    signal: str | None = None,
    beat_bytes: int | None = None,
    progress: Progress = silent,
) -> RecoveredFile:
    """Like `recover`, from file to file, in memory that does not grow with the frames.

    For example, `recover_file(design, "z.npy", "echoes.npy")` writes (frames, positions) echoes.

    Args:
        words: an array such as `compress` writes, or else a raw or text dump of the output stream.
        output: a `.npy` file for the echoes, or a `.csv` file that lists them.
        waveform: a `.npy` file for the rebuilt traces.
        flags: a `.npy` file for each frame's status bits.
        steps: a `.npy` file for each frame's step, from a coded design.
        plot: a PNG, SVG or PDF file for B-scans of the first thousand frames.
        threshold: echoes are listed if they stand this many times above the local noise.
        velocity: of the wave, in any unit of length a second. It adds a `range` to the list.
        capture: the full-rate traces that the words came from. They are drawn too, and give the
            list its time zero and its indices.
        times: a `.npy` file for each frame's time stamp from its packet, or -1.
        link: the dump holds packets, which tell their own `stream` and `channels`.
        stream: which block's output a dump holds. The core's is decoded already.
        channels: how many the build has. Their frames follow each other, channel 0 first.
        radix: of a text dump's digits, where the file does not show it.
        signal: part of the name of the stream to read, where a table holds several.
        beat_bytes: what a raw dump takes for each beat, where that is padded.
    """
    named = {"echoes": output, "waveform": waveform, "flags": flags, "steps": steps, "plot": plot}
    named["times"] = times
    paths = {kind: Path(path) for kind, path in named.items() if path is not None}
    _check_outputs(paths, Path(words), *design.files, *([Path(capture)] if capture else []))
    dumped: dict[str, Any] = {
        "channels": channels,
        "radix": radix,
        "signal": signal,
        "beat_bytes": beat_bytes,
    }
    if times and not link:
        raise InputError("only packets have time stamps; add --link, or leave out --times")
    reader: Any
    if link:
        reader = open_packets(Path(words), design, **dumped)
        channels = reader.source.channels
        stream = "core" if reader.source.content >= Content.ECHOES else "front-end"
    else:
        reader = _open(design, Path(words), stream, dumped)
    listing = Listing(design, channels, threshold, velocity, capture)
    decode = _as_echoes(design)
    if stream == "front-end":
        chosen, dense = make_decoder(design, decoder), Path(output or "").suffix.lower() == ".npy"
        decode = chosen.decode if dense else chosen.decode_waveforms
    frames, flagged = 0, Counter[str]()
    with ExitStack() as stack:
        writers = [
            _times_writer(stack, reader, path)
            if kind == "times"
            else _writer(stack, listing, kind, path, reader.frames)
            for kind, path in paths.items()
        ]
        for chunk in reader.chunks():
            recovered = Recovered(design, _decoded(decode, *chunk))
            for write in writers:
                write(recovered)
            status = recovered.flags
            flagged.update({str(f.name).lower(): int(np.count_nonzero(status & f)) for f in Status})
            frames += len(status)
            progress("Recovering", frames, max(reader.frames, frames))
    used = decoder if stream == "front-end" else "core"
    return RecoveredFile(frames, used, dict(flagged), list(reader.notes), list(paths.values()))


def _decoded(decode: Callable[[IntArray], Decoded], words: IntArray, status: IntArray) -> Decoded:
    decoded = decode(words)
    return replace(decoded, status=decoded.status | status)


def _check_outputs(paths: dict[str, Path], *inputs: Path) -> None:
    if not paths:
        raise InputError("name something to write: -o for the echoes, or --waveform")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("two outputs have the same name; give each its own file")
    for kind, path in paths.items():
        endings = _ENDINGS.get(kind, [".npy"])
        if path.suffix.lower() not in endings:
            raise InputError(f"cannot write the {kind} to {path}; end it in {' or '.join(endings)}")
        check_output(path, *inputs)


def _open(design: Design, path: Path, stream: Stream, dumped: dict[str, Any]) -> Any:
    """A reader of (words, status) chunks."""
    core, parts = design.core, design.signal.parts
    if stream == "front-end" and holds_words(path):
        return WordArray(design, path)
    if stream == "front-end" and design.codec:
        return open_code_stream(path, design.codec, **dumped)
    if stream == "front-end":
        return open_dump(
            path, words=design.outputs, word_bits=design.output_bits, parts=parts, **dumped
        )
    if core is None or holds_words(path):
        raise InputError(f"--stream {stream} takes a dump from a design that has a core")
    return open_dump(
        path,
        words=core.positions,
        word_bits=core.word_bits,
        parts=parts,
        indexed=stream == "sparse-core",
        **dumped,
    )


def _as_echoes(design: Design) -> Callable[[IntArray], Decoded]:
    """For a core's output, which is decoded already."""
    return lambda words: Decoded.of(join_parts(words) * design.require_core().scale)


def _times_writer(
    stack: ExitStack, packets: PacketStream, path: Path
) -> Callable[[Recovered], None]:
    append = stack.enter_context(array_writer(path, (), np.int64))
    return lambda _: append(packets.times)


def _writer(
    stack: ExitStack, listing: Listing, kind: str, path: Path, frames: int
) -> Callable[[Recovered], None]:
    design = listing.design
    if path.suffix.lower() != ".npy":
        opened = listing.picture(path) if kind == "plot" else listing.table(path, frames)
        write = stack.enter_context(opened)
        return lambda recovered: write(recovered.decoded)
    rows: dict[str, tuple[tuple[int, ...], type]] = {
        "echoes": ((design.signal.positions,), _single(design)),
        "waveform": ((design.signal.samples,), _single(design)),
        "flags": ((), np.uint8),
        "steps": ((), np.float32),
    }
    append = stack.enter_context(array_writer(path, *rows[kind]))
    return lambda recovered: append(getattr(recovered, kind))
