"""The scenes that every build must pass, with the bit-true model's answers."""

from dataclasses import replace
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any

import numpy as np

from sparserx.hdl.block import Modelled
from sparserx.hdl.ports import CONTROL, SHAPE, STATUS, RegisterMap
from sparserx.model.arrays import IntArray
from sparserx.model.design import Design
from sparserx.model.design.arithmetic import limits
from sparserx.model.link.packets import PULSE_BITS, Content, Pulse, Source, gather
from sparserx.model.link.wire import Bytes
from sparserx.model.status import TUSER_BITS, Status
from sparserx.sim.packets import DAMAGE, damaged, time_stamp
from sparserx.sim.scenes import Frame, Packing, Scene, mark_bytes

if TYPE_CHECKING:
    from sparserx.hdl.plan import Plan

__all__ = ["Script"]

_NEVER = 1.0
_FIRST_PULSE = 2**PULSE_BITS - 2
"""Of the packets that each scene plays. It always follows a gap, and the numbers soon wrap."""


def _user(flags: list[int], own: bool) -> int:
    """`tuser` for these channels' flags: their OR, and if they have their `own`, each in turn."""
    each = sum(flag << TUSER_BITS * n for n, flag in enumerate(flags, 1))
    return reduce(or_, flags) | each * own


class Script:
    """Makes scenes for a build that runs `design`. Frames are (frames, beats, channels, parts)."""

    def __init__(self, plan: "Plan", design: Design, typical_cycles: float) -> None:
        self.plan, self.design, self.typical_cycles = plan, design, round(typical_cycles)
        self.input, self.output, self.triggered = plan.input, plan.output, plan.options.trigger
        self.lasts = plan.codes or 1
        self._baseline = plan.blocks[0].baseline(design)
        self.packing, options = None, plan.options
        if plan.sender:
            source = Source.of(design, options.channels, plan.sender.content)
            self.packing = Packing(source, options.packet_bytes, options.timestamp)

    @property
    def timeout(self) -> int:
        """No build that works is silent for this many clocks."""
        return 2 * self.plan.latency() + 4 * (self.input.beats + self.output.beats) + 1000

    def in_channels(self, frames: IntArray, count: int) -> IntArray:
        """`count` frames dealt from (frames, beats, parts) words, which repeat if they run out."""
        channels = self.input.channels
        dealt = (np.arange(count)[:, np.newaxis] + count * np.arange(channels)) % len(frames)
        # Channels that all met the same words would hide a swap.
        dealt = (dealt + (count % len(frames) == 0) * np.arange(channels)) % len(frames)
        return frames[dealt].transpose(0, 2, 1, 3)

    def _model(self, frames: IntArray, status: IntArray | int) -> Modelled:
        """The last block's result for each channel of each frame."""
        count, beats, channels, parts = frames.shape
        words = frames.transpose(0, 2, 1, 3).reshape(-1, beats, parts)
        result = Modelled(words, np.broadcast_to(status, (count, channels)).ravel())
        for block in self.plan.blocks:
            result = block.model(self.design, result.words, result.status)
        return result

    def answers(self, frames: IntArray, status: IntArray | int = 0) -> list[Frame]:
        """What the model gives for whole frames that enter with this (frames, channels) status."""
        count, _, channels, parts = frames.shape
        result = self._model(frames, status)
        if self.plan.codes:
            return list(zip(result.words, result.status.tolist(), strict=True))
        words = result.words.reshape(count, channels, -1, parts).transpose(0, 2, 1, 3)
        own = self.plan.options.own_flags
        users = [_user(flags, own) for flags in result.status.reshape(count, channels).tolist()]
        sent = (self.output.pack_frame(frame).tobytes() for frame in words)
        return list(zip(sent, users, strict=True))

    def _within(self, frames: IntArray, clocks: int) -> IntArray:
        """Which frames fit in about this many clocks, cheapest first and at least three.

        A frame that is not sparse can keep a core busy a thousand times as long as a typical one.
        """
        result = self._model(frames, 0)
        effort = (
            np.broadcast_to(result.effort, result.status.shape).reshape(len(frames), -1).mean(1)
        )
        order = np.argsort(effort, kind="stable")
        fits = np.cumsum(effort[order]) * self.plan.worst_case_cycles <= clocks
        return np.sort(order[: max(3, fits.sum())])

    def _given_flags(self, count: int) -> IntArray:
        """(frames, channels) flags that come with the frames, where the build takes any."""
        bits, channels = self.plan.widths.in_user, self.input.channels
        own = self.plan.receiver or bits > TUSER_BITS
        rng = np.random.default_rng(count)
        flags = rng.integers(-16, 16, (count, channels if own else 1)).clip(0)
        return np.broadcast_to(flags * bool(own or bits), (count, channels))

    def stimulus(self, frames: IntArray | list[IntArray], status: IntArray | None = None) -> Bytes:
        """Each frame's beats. For a triggered build, loud samples come before the gate."""
        if self.triggered:
            start = self.design.adc.gate[0] if self.design.adc.gate else 0
            # One sample after the gate lets the trigger fall even if a trace is one sample long.
            around, loud = [(start, 1), (0, 0), (0, 0)], limits(self.input.bits)[1]
            frames = [np.pad(frame, around, constant_values=loud) for frame in frames]
        ends = np.cumsum([len(frame) for frame in frames])
        bits = self.plan.widths.in_user
        users = [0] * len(ends)
        if bits and status is not None:
            users = [_user(flags, bits > TUSER_BITS) for flags in status.tolist()]
        # Only the last beat's `tuser` may count.
        marks = mark_bytes([(1 << bits) - 1 << 2], bits + 2).repeat(ends[-1], axis=0)
        marks[ends - 1] = mark_bytes([user << 2 | 1 for user in users], bits + 2)
        marks[np.r_[0, ends[:-1]], 0] |= 2 * self.triggered
        return np.hstack([self.input.pack(np.concatenate(list(frames))), marks])

    def scene(self, name: str, frames: IntArray, **settings: Any) -> Scene:
        """Whole frames. A triggered build is sent no more at once than it can store."""
        settings = {"window": 2 * self.triggered} | settings
        if self.plan.receiver:
            return self._in_packets(name, frames, **settings)
        status = self._given_flags(len(frames))
        played = self.stimulus(frames, status), self.answers(frames, status)
        return Scene(name, *played, self.lasts, packing=self.packing, **settings)

    def _in_packets(
        self, name: str, frames: IntArray, damage: dict[int, str] | None = None, **settings: Any
    ) -> Scene:
        """For a core that takes packets. `damage` says what befalls some, by their place."""
        options, damage = self.plan.options, damage or {}
        source = Source.of(self.design, options.channels, Content.WORDS)
        status = self._given_flags(len(frames))
        times = [time_stamp(n) if options.timestamp else None for n in range(len(frames))]
        pulses = [
            Pulse(_FIRST_PULSE + n, self.input.pack(frames[n]).tobytes(), flags, times[n])
            for n, flags in enumerate(status.tolist())
        ]
        # The bench counts frames by the input's `tlast`, so where it waits, each goes alone.
        alone = damage or settings.get("window") or settings.get("reset_after")
        packets = list(gather(source, pulses, 0 if alone else options.packet_bytes))
        sent = [damaged(packet, damage.get(n, "")) for n, packet in enumerate(packets)]
        stimulus = np.zeros((sum(map(len, sent)), 2), np.uint8)
        stimulus[:, 0] = np.frombuffer(b"".join(sent), np.uint8)
        stimulus[np.cumsum([len(octets) for octets in sent]) - 1, 1] = 1

        places = np.setdiff1d(range(len(frames)), list(damage)).astype(np.int64)
        gaps = (np.diff(places, prepend=-2) > 1)[:, np.newaxis] * Status.DROPPED.value
        answers = self.answers(frames[places], status[places] | gaps)
        if not self.packing:
            shift = TUSER_BITS * (1 + options.channels * options.own_flags)
            tags = [p.number % 2**PULSE_BITS | (p.time or 0) << PULSE_BITS for p in pulses]
            pairs = zip(answers, places, strict=True)
            answers = [(data, user | tags[n] << shift) for (data, user), n in pairs]
        numbers: dict[str, Any] = {"first_pulse": _FIRST_PULSE, "places": places.tolist()}
        return Scene(name, stimulus, answers, packing=self.packing, **numbers, **settings)

    def hard_frames(self, typical: IntArray) -> IntArray:
        """(frames, beats, parts) words at the edges of the arithmetic, from typical ones.

        The first saturates, and the second is silent.
        """
        low, high = limits(self.input.bits)
        shape, rng = typical.shape[1:], np.random.default_rng(0)
        table = self.plan.blocks[0].table(self.design)
        # With the second part negated, a complex row's real sum is as large as it can be.
        signs = (table[abs(table).sum(axis=(1, 2)).argmax()] * [1, -1][: shape[1]]) >= 0
        centred = typical[0] - self._baseline
        impulse = np.zeros(shape, np.int64)
        impulse[-1] = high
        frames = [
            np.where(signs, high, low),
            np.broadcast_to(self._baseline, shape),
            np.full(shape, low),
            np.where(signs, low, high),
            np.full(shape, high),
            rng.integers(low, high + 1, shape),
            rng.integers(low, high + 1, shape) // 16 + self._baseline,
            rng.integers(-2, 3, shape) + self._baseline,
            impulse + self._baseline,
            centred * 3 + self._baseline,
            centred // 64 + self._baseline,
            typical[0],
        ]
        return np.clip(frames, low, high)

    def _bad_lengths(self, frames: IntArray, clocks: int) -> Scene:
        """Short and long frames, back to back and each before a good one."""
        beats = self.input.beats
        lengths = [beats - 1, beats, beats + 1, beats, 1, 2 * beats + 1, beats // 2, beats]
        lengths = [max(length, 1) for length in lengths]
        frames = frames[np.arange(len(lengths)) % len(frames)]
        played = [frame[np.arange(n) % beats] for frame, n in zip(frames, lengths, strict=True)]
        for frame, length in zip(frames, lengths, strict=True):
            frame[length:] = self._baseline
        kept = self._within(frames, clocks)
        given, found = self._given_flags(len(kept)), np.array(lengths)[kept, np.newaxis]
        status = given * (found <= beats) | (found != beats) * Status.BAD_LENGTH.value
        name, stimulus = "short and long frames", self.stimulus([played[n] for n in kept], given)
        answers = self.answers(frames[kept], status)
        return Scene(name, stimulus, answers, self.lasts, idle=0.1, stall=0.1, packing=self.packing)

    def hard_scene(self, name: str, typical: IntArray, clocks: int) -> Scene:
        """As many `hard_frames` as about this many clocks allow, with gaps and stalls."""
        hard = self.hard_frames(typical)
        frames = self.in_channels(hard, len(hard))
        return self.scene(name, frames[self._within(frames, clocks)], idle=0.3, stall=0.3)

    def protocol(self, typical: IntArray, clocks: int) -> list[Scene]:
        """Hard frames, stalls, bad lengths and resets, from (frames, beats, parts) words."""
        few, beats = self.in_channels(typical, 4), self.input.beats
        burst = 1 << min(4 * self.typical_cycles, 16 * (beats + self.output.beats)).bit_length()
        # A reset scene sends one frame alone first, which shows that the reset before it worked.
        five = np.concatenate([few[2:3], few])
        scenes = [
            self.hard_scene("hard frames", typical, clocks),
            self.scene("a slow sink", few, stall=0.8, burst=burst),
            self.scene("reset while stalled", five, stall=_NEVER, reset_after=burst),
            self.scene("after a reset", few[1:2], idle=0.7),
            self.scene("reset in a frame", five, reset_after=beats // 2 + 2),
            self.scene("reset while working", five[::-1], reset_after=3 * beats // 2 + 7),
            self.scene("after a reset", few[2:]),
        ]
        if self.plan.receiver:
            damage = {2 * n + 1: how for n, how in enumerate(DAMAGE)}
            frames = self.in_channels(typical, 2 * len(DAMAGE) + 1)
            return [*scenes, self._in_packets("damaged packets", frames, damage, stall=0.1)]
        if not self.triggered:
            return [*scenes, self._bad_lengths(few, clocks)]
        pulses = self.in_channels(typical, 12)
        flagged = self.answers(pulses, Status.DROPPED.value)
        overrun = self.scene("too many pulses", pulses, stall=0.5, window=0, after_drop=flagged)
        # How many frames come is not known, so a reset ends the scene.
        until = len(overrun.stimulus) + 8 * (self.typical_cycles + self.output.beats)
        return [*scenes, replace(overrun, reset_after=until), self.scene("after a reset", few[:1])]

    def reload(self, other: "Script", register_map: RegisterMap, frames: IntArray) -> Scene:
        """Load another script's design while the second of these frames is entering."""
        regions = self.plan.regions(other.design)
        load = {
            "shape": SHAPE,
            "control": CONTROL,
            "status": STATUS,
            "shape_id": register_map.shape_id,
            "regions": [(register_map.address(name), words) for name, words in regions.items()],
            "polls": self.timeout // 10,
            "after": 3 * self.input.beats // 2,
        }
        if self.triggered or self.plan.receiver:
            # Pulses would be dropped during the load, so only one comes, before it.
            scene = self.scene("reloading", frames[:1])
            return replace(scene, load=load | {"after": len(scene.stimulus) + 8})
        scene = self.scene("reloading", frames, load=load, window=2, idle=0.2)
        packing = self.packing
        if packing and other.packing:
            packing = packing._replace(reloaded=other.packing.source)
        return replace(scene, reloaded=other.scene("", frames).expected, packing=packing)
