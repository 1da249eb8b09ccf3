"""Packets in a scene: those that a core is sent, and the judging of those that a build sends."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparserx.model.link.packets import HEADER_BYTES, PULSE_BITS, Packet, Pulse, gather
from sparserx.model.status import TUSER_BITS
from sparserx.sim.scenes import Beats, Frame, Scene

__all__ = ["DAMAGE", "as_packets", "damaged", "lone_packets", "time_stamp"]

DAMAGE = "flipped", "short", "long", "lost", "another design's", "wrong length"


def time_stamp(frame: int) -> int:
    """What the benches put on `timestamp` while a scene's frame of this number enters."""
    return (frame + 1) % 256 * 0x01010101


def damaged(packet: Packet, how: str) -> bytes:
    """Its bytes, after one kind of `DAMAGE`."""
    octets = bytearray(packet.encode())
    if how == "flipped":
        octets[-5] ^= 0x10
    elif how == "short":
        del octets[-6]
    elif how == "long":
        octets.insert(HEADER_BYTES, 0)
    elif how == "wrong length":
        octets[9] ^= 0x40
    elif how == "another design's":
        other = packet.source._replace(identity=packet.source.identity ^ 1)
        return packet._replace(source=other).encode()
    return b"" if how == "lost" else bytes(octets)


def _pulses(scene: Scene, frames: list[Frame], first: int) -> list[Pulse]:
    assert scene.packing is not None
    channels, pulses = scene.packing.source.channels, []
    for n, start in enumerate(range(0, len(frames), scene.lasts)):
        data, flags = zip(*frames[start : start + scene.lasts], strict=True)
        if len(flags) < channels:
            flags = tuple((flags[0] >> TUSER_BITS * (c + 1)) % 16 for c in range(channels))
        place = scene.places[n] if scene.places else n
        time = time_stamp(place) if scene.packing.stamped else None
        pulses.append(Pulse(first + place, b"".join(data), flags, time))
    return pulses


def _sent(packet: Packet) -> Frame:
    return packet.encode(), int(np.bitwise_or.reduce([0, *packet.flags.values()]))


def lone_packets(scene: Scene) -> list[Frame]:
    """What the first scene after a reset gives, if each pulse waits for the last one's packet."""
    assert scene.packing is not None
    pulses = _pulses(scene, scene.expected, scene.first_pulse or 0)
    return [_sent(Packet.of(scene.packing.source, [pulse])) for pulse in pulses]


def _judge(scene: Scene, beats: Beats, first: int) -> tuple[Scene, Beats]:
    packing = scene.packing
    assert packing is not None
    pulses, flagged, reloaded = (
        _pulses(scene, frames, first)
        for frames in (scene.expected, scene.after_drop, scene.reloaded)
    )
    source, position, expected, ends = packing.source, 0, [], []
    for data, _ in beats.frames:
        found = Packet.decode(data.ljust(HEADER_BYTES, b"\0"))
        if reloaded and packing.reloaded and found.source == packing.reloaded:
            pulses, source = reloaded, packing.reloaded
        place = (found.pulse - first) % 2**PULSE_BITS
        if position < place < len(flagged):
            position, pulses[place] = place, flagged[place]
        if position >= len(pulses):
            break
        later = (pulses[n] for n in range(position, len(pulses)))
        packet = next(gather(source, later, min(len(data), packing.limit)))
        left = len(packet.payload)
        while left:
            left, position = left - len(pulses[position].payload), position + 1
        expected.append(_sent(packet))
        ends.append(position)
    missing = pulses[position : scene.required]
    if reloaded and pulses is not reloaded:
        missing = missing or reloaded[-1:]
    expected += [_sent(Packet.of(source, [pulse])) for pulse in missing]
    # The pulses of one packet share the time since the packet before it.
    clocks = beats.clocks[: len(ends)]
    clocks = np.interp(range(1, position + 1), [0, *ends], [0, *clocks]).round().astype(np.int64)
    cut = beats.unfinished and not scene.reset_after
    plain = Scene(scene.name, scene.stimulus, expected)
    return plain, replace(beats, clocks=clocks.repeat(scene.lasts), unfinished=cut)


def as_packets(scenes: list[Scene], sent: list[Beats]) -> Iterator[tuple[Scene, Beats]]:
    """Each scene with the model's packets as its answers, and what was sent, with pulses' clocks.

    Where a packet ends depends on timing. So each of the model's takes as many pulses as the one
    that was sent has room for, and all else in it is the model's own.
    """
    counted = 0
    for scene, beats in zip(scenes, sent, strict=True):
        yield _judge(scene, beats, counted if scene.first_pulse is None else scene.first_pulse)
        counted = 0 if scene.reset_after else counted + len(scene.expected) // scene.lasts
