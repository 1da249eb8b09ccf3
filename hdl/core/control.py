"""Sigma, the order of steps and the stopping rule, for every frame in an engine."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.core.pipeline import Pipeline, any_of, fields_of
from sparserx.hdl.core.shape import BACK, MODEL, TRANSFORM, CoreShape, Messages
from sparserx.hdl.core.stores import STEP, Ram, Stores
from sparserx.hdl.streams import Queue
from sparserx.model.design.arithmetic import LOG_BITS
from sparserx.model.design.core import CURVE_CENTRE
from sparserx.model.design.schedule import MAX_PATIENCE, MAX_TIMES
from sparserx.model.status import TUSER_BITS, Status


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

        sigma = max(level + width, floor), in logarithms; a step `from_peak` has the first peak
        converged = the residual is small, the estimate has settled, and there are few echoes
        hopeless = after `give_up.after` steps, much of the frame is still in the residual

    Ports:
        start, summary (in, `Messages`): frames that have been loaded, and passes that have ended.
        job, setup (out, `Messages`): the next pass, and the step that it takes.
        finished (out, 1): a pulse for each finished frame, in the order that they started.
        result_slot (in, `slot_bits`), status (out, 4): a finished slot's flags, one clock later.
    """

    _STAGES = 7
    delay = _STAGES + Queue.delay + 1
    """Clocks from a summary to the next pass, with the job queue and `Product`'s job register."""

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
                "status": Out(TUSER_BITS),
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
            "flags": TUSER_BITS,
        }
        frames = Ram(m, "frames", list(kept.values()), self._shape.slots)
        p = self._events(m)
        p.put(1, **dict(zip(kept, frames.read(p.now("slot")), strict=True)))
        p.wait(2)
        self._judge(m, p, settings)
        self._advance(p, settings)
        frames.write(p.now("slot"), p.values(*kept), p.now("valid"))
        assert p.delay == self._STAGES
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
            stepped=summary.valid & (summary.table == BACK if shape.core.form == "Q" else 1),
            slot=Mux(summary.valid, summary.slot, start.slot)[: shape.slot_bits],
            level=Mux(summary.valid, summary.level, start.level),
            count=Mux(summary.valid, summary.count, shape.core.inputs),
            status=start.status,
        )
        return p

    def _judge(self, m: Module, p: Pipeline, settings: dict[str, Value]) -> None:
        """Whether the frame is done, and the fields of its next step."""
        new, stepped, first = p.values("new", "stepped", "first")
        # Once a schedule stops by convergence, a frame that lost anything fails to converge.
        saturated = p.now("saturated") & ((p.now("patience") == 0) | first)
        flags = p.now("flags") | Mux(saturated, Status.SATURATED.value, 0)
        first_peak = Mux(stepped & first, *p.values("peak", "first_peak"))
        address = Mux(new, 0, p.now("step_address"))
        p.put(1, next=Cat(self._stores.read(m, "steps", address)))
        p.step(
            first_peak=Mux(new, p.now("level"), first_peak),
            flags=Mux(new, p.now("status"), flags),
            first=new | first & ~stepped,
            step_address=address,
            taken=Mux(new, 0, p.now("taken")),
            sparse=p.now("echoes") <= settings["most_echoes"],
        )
        relative = settings["residual_relative"], settings["movement_relative"]
        bounded = self._bound(p, settings) if self._shape.core.is_bounded else {}
        p.step(limits=[p.now("first_peak") + ratio for ratio in relative], **bounded)
        step = data.View(STEP, p.now("next"))
        level, moved, limits, patience = p.values("level", "moved", "limits", "patience")
        p.step(
            fits=[level <= settings["residual_absolute"], level <= limits[0]],
            settled=[moved <= settings["movement_absolute"], moved <= limits[1]],
            sigma=Mux(step.from_peak[0], p.now("first_peak"), level) + step.width,
            waited=(patience != 0) & (p.now("streak") + 1 >= patience),
            moves_on=p.now("taken") + 1 == step.times,
            unexplained=p.now("judged") & (level > p.now("hope")) if bounded else Const(0),
        )

    def _bound(self, p: Pipeline, settings: dict[str, Value]) -> dict[str, Value]:
        """A stage's values that cap the next pass, and say when and where a frame is given up."""
        core, address = self._shape.core, p.now("step_address")
        stepped, count, taken = p.values("stepped", "count", "taken")
        most = core.most_nonzeros or core.positions
        too_many = stepped & (count > most)
        after = settings["give_up_after"]
        return {
            "count": Mux(too_many, most, count),
            "sparse": p.now("sparse") & ~too_many,
            "judged": (after != 0) & (address == after) & (taken == 0),
            "hope": p.now("first_peak") + settings["give_up_relative"],
        }

    def _advance(self, p: Pipeline, settings: dict[str, Value]) -> None:
        new, stepped, moves_on, sigma = p.values("new", "stepped", "moves_on", "sigma")
        address, taken, streak, count = p.values("step_address", "taken", "streak", "count")
        step, begins = data.View(STEP, p.now("next")), new | stepped
        fits = any_of(p.now("fits"))
        converged = fits & any_of(p.now("settled")) & p.now("sparse")
        hopeless = p.now("unexplained") & ~fits
        done = stepped & (p.now("final") | converged & p.now("waited") | hopeless)
        longer_streak = Mux(converged, streak + (streak != MAX_PATIENCE), 0)
        final = moves_on & (address == settings["last_step"])
        p.step(
            done=done,
            flags=p.now("flags") | Mux(done & ~converged, Status.NOT_CONVERGED.value, 0),
            sigma=Mux(sigma > step.floor, sigma, step.floor),
            final=Mux(begins, final, p.now("final")),
            step_address=address + (begins & moves_on & ~final),
            taken=Mux(begins, Mux(moves_on, 0, taken + 1), taken),
            patience=Mux(begins, step.patience, p.now("patience")),
            streak=Mux(new, 0, Mux(stepped, longer_streak, streak)),
            begins=begins,
            table=Mux(new, TRANSFORM, Mux(stepped, MODEL, BACK)),
            clocks=Mux(count < self._shape.lanes, self._shape.lanes, count),
        )

    def _dispatch(self, m: Module, p: Pipeline) -> None:
        shape, step = self._shape, data.View(STEP, p.now("next"))
        fields = {name: step[name] for name in ("rate", "decay", "carry", "curve")}
        valid = p.now("valid") & p.now("begins")
        p.send(self.setup, valid=valid, threshold=p.now("sigma") - CURVE_CENTRE, **fields)
        m.submodules.jobs = jobs = _queue(self._messages.job, shape.slots)
        p.send(jobs.i.p)
        m.d.comb += jobs.i.valid.eq(p.now("valid") & ~p.now("done"))
        wiring.connect(m, jobs.o, wiring.flipped(self.job))

        statuses = Ram(m, "statuses", [TUSER_BITS], shape.slots)
        statuses.write(p.now("slot"), [p.now("flags")], p.now("valid") & p.now("done"))
        m.d.comb += self.status.eq(*statuses.read(self.result_slot))
        done, oldest = Signal(shape.slots), Signal(shape.slots, init=1)
        leaving = done & oldest
        m.d.sync += done.eq(done & ~leaving | (p.now("valid") & p.now("done")) << p.now("slot"))
        m.d.sync += self.finished.eq(leaving.any())
        with m.If(leaving.any()):
            m.d.sync += oldest.eq(oldest.rotate_left(1))
