"""Sigma, the order of steps and the stopping rule, for every frame in an engine."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.core.messages import Messages, fields_of, send
from sparserx.hdl.core.pipeline import Pipeline, any_of
from sparserx.hdl.core.shape import BACK, MODEL, TRANSFORM, CoreShape
from sparserx.hdl.core.stores import STEP, Ram, Stores
from sparserx.hdl.queue import Queue
from sparserx.model.design.arithmetic import LOG_BITS
from sparserx.model.design.core import CURVE_CENTRE
from sparserx.model.design.schedule import MAX_PATIENCE, MAX_TIMES
from sparserx.model.status import Status

__all__ = ["Control"]


class _Mailbox(wiring.Component):
    """A `Queue` that never holds more than one message."""

    def __init__(self, layout: data.StructLayout) -> None:
        ports = stream.Signature(layout, always_ready=True), stream.Signature(layout)
        super().__init__({"i": In(ports[0]), "o": Out(ports[1])})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.sync += self.o.valid.eq(self.i.valid | self.o.valid & ~self.o.ready)
        with m.If(self.i.valid):
            m.d.sync += self.o.p.eq(self.i.p)
        return m


def _queue(layout: data.StructLayout, slots: int) -> Queue | _Mailbox:
    return Queue(layout, slots) if slots > 1 else _Mailbox(layout)


class Control(wiring.Component):
    """Answers each new frame and each ended pass with that frame's next job, or finishes it.

    Ports:
        start: frames that have been loaded, always taken.
        summary: passes that have ended.
        job, setup: the next pass, and the step that it takes.
        finished: a pulse for each finished frame, in the order that they started.
        result_slot, status: read a finished slot's flags, one clock later.
    """

    def __init__(self, shape: CoreShape, stores: Stores) -> None:
        self._shape, self._stores = shape, stores
        self._messages = messages = Messages(shape)
        super().__init__(
            {
                "start": In(stream.Signature(messages.start, always_ready=True)),
                "summary": In(messages.summary),
                "job": Out(stream.Signature(messages.job)),
                "setup": Out(messages.setup),
                "finished": Out(1),
                "result_slot": In(shape.slot_bits),
                "status": Out(len(Status)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        settings = self._stores.settings(m)
        # A frame's state between passes. `step_address` and `taken` look one iteration ahead.
        kept = {
            "first": 1,
            "final": 1,
            "step_address": max(len(settings["last_step"]), 1),
            "taken": range(MAX_TIMES),
            "patience": range(MAX_PATIENCE + 1),
            "streak": range(MAX_PATIENCE + 1),
            "first_peak": LOG_BITS,
            "flags": len(Status),
        }
        frames = Ram(m, "frames", list(kept.values()), self._shape.slot_bits)
        p = self._events(m)
        p.put(1, **dict(zip(kept, frames.read(p.slot), strict=True)))
        p.step()
        p.step()
        self._judge(m, p, settings)
        self._advance(p, settings)
        frames.write(p.slot, [getattr(p, name) for name in kept], p.valid)
        self._dispatch(m, p)
        return m

    def _events(self, m: Module) -> Pipeline:
        """Ended passes, with new frames in the gaps between them."""
        shape, summary = self._shape, self.summary
        m.submodules.starts = starts = _queue(self._messages.start, shape.slots)
        wiring.connect(m, wiring.flipped(self.start), starts.i)
        m.d.comb += starts.o.ready.eq(~summary.valid)
        p, start = Pipeline(m, **fields_of(summary)), starts.o.p
        p.step(
            valid=summary.valid | starts.o.valid,
            new=~summary.valid,
            stepped=summary.valid & (summary.table == BACK if shape.core.back else 1),
            slot=Mux(summary.valid, summary.slot, start.slot)[: shape.slot_bits],
            level=Mux(summary.valid, summary.level, start.level),
            count=Mux(summary.valid, summary.count, shape.core.inputs),
            status=start.status,
        )
        return p

    def _judge(self, m: Module, p: Pipeline, settings: dict[str, Value]) -> None:
        """Whether the frame is done, and the fields of its next step."""
        matters = (p.patience == 0) | p.first
        saturated = Mux(p.saturated & matters, Status.SATURATED.value, 0)
        step = Mux(p.new, 0, p.step_address)
        p.put(1, next=Cat(self._stores.read(m, "steps", step)))
        p.step(
            first_peak=Mux(p.new, p.level, Mux(p.stepped & p.first, p.peak, p.first_peak)),
            flags=Mux(p.new, p.status, p.flags | saturated),
            first=p.new | p.first & ~p.stepped,
            step_address=step,
            taken=Mux(p.new, 0, p.taken),
            sparse=p.echoes <= settings["most_echoes"],
        )
        p.step(limits=[p.first_peak + settings[f"{n}_relative"] for n in ("residual", "movement")])
        step = data.View(STEP, p.next)
        p.step(
            fits=[p.level <= settings["residual_absolute"], p.level <= p.limits[0]],
            settled=[p.moved <= settings["movement_absolute"], p.moved <= p.limits[1]],
            sigma=Mux(step.from_peak[0], p.first_peak, p.level) + step.width,
            waited=(p.patience != 0) & (p.streak + 1 >= p.patience),
            moves_on=p.taken + 1 == step.times,
        )

    def _advance(self, p: Pipeline, settings: dict[str, Value]) -> None:
        step, begins = data.View(STEP, p.next), p.new | p.stepped
        converged = any_of(p.fits) & any_of(p.settled) & p.sparse
        done = p.stepped & (p.final | converged & p.waited)
        streak = Mux(converged, p.streak + (p.streak != MAX_PATIENCE), 0)
        final = p.moves_on & (p.step_address == settings["last_step"])
        p.step(
            done=done,
            flags=p.flags | Mux(done & ~converged, Status.NOT_CONVERGED.value, 0),
            sigma=Mux(p.sigma > step.floor, p.sigma, step.floor),
            final=Mux(begins, final, p.final),
            step_address=p.step_address + (begins & p.moves_on & ~final),
            taken=Mux(begins, Mux(p.moves_on, 0, p.taken + 1), p.taken),
            patience=Mux(begins, step.patience, p.patience),
            streak=Mux(p.new, 0, Mux(p.stepped, streak, p.streak)),
            begins=begins,
            table=Mux(p.new, TRANSFORM, Mux(p.stepped, MODEL, BACK)),
            clocks=Mux(p.count < self._shape.lanes, self._shape.lanes, p.count),
        )

    def _dispatch(self, m: Module, p: Pipeline) -> None:
        shape, step = self._shape, data.View(STEP, p.next)
        threshold, valid = p.sigma - CURVE_CENTRE, p.valid & p.begins
        send(m, self.setup, step, valid=valid, slot=p.slot, first=p.first, threshold=threshold)
        m.submodules.jobs = jobs = _queue(self._messages.job, shape.slots)
        send(m, jobs.i.p, p)
        m.d.comb += jobs.i.valid.eq(p.valid & ~p.done)
        wiring.connect(m, jobs.o, wiring.flipped(self.job))

        statuses = Ram(m, "statuses", [len(Status)], shape.slot_bits)
        statuses.write(p.slot, [p.flags], p.valid & p.done)
        m.d.comb += self.status.eq(*statuses.read(self.result_slot))
        done, oldest = Signal(shape.slots), Signal(shape.slots, init=1)
        leaving = done & oldest
        m.d.sync += done.eq(done & ~leaving | (p.valid & p.done) << p.slot)
        m.d.sync += self.finished.eq(leaving.any())
        with m.If(leaving.any()):
            m.d.sync += oldest.eq(oldest.rotate_left(1))
