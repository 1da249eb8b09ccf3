"""Coded front ends against the model, and after routing. It takes about 10 minutes of CPU.

Needs `SPARSERX_DATA` to name a folder that holds the public captures.
"""

from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import public
from benchmarks.coded import designed
from benchmarks.kept import kept
from benchmarks.page import publish, table
from benchmarks.routing import checked, routed, tools
from sparserx.flow.export import verilog

FRAMES = 2000
"""Over all of a build's channels."""


class Case(NamedTuple):
    capture: str
    settings: tuple[str, ...]
    options: dict[str, int]
    target: str


CASES = [
    Case("aluminium", (), {}, "ecp5-25k-6"),
    Case("aluminium", (), {"multipliers": 8}, "ice40-up5k"),
    Case("tank", ("compression.error_db=-30",), {}, "ecp5-25k-6"),
]


@kept
def measure(case):
    """A row for the co-simulation, a row for the routing, and the routing's result."""
    design, _ = designed(case.capture, *public.load(case.capture), *case.settings)
    with TemporaryDirectory() as folder:
        export = verilog(design, folder, **case.options)
        checks = checked(folder, -(-FRAMES // export.channels))
        result, columns = routed(folder, case.target, None, seeds=[1])
    settings = [f"`{setting.removeprefix('compression.')}`" for setting in case.settings]
    name = ", ".join([case.capture, *["I/Q"] * (design.signal.parts == 2), *settings])
    options = " ".join(f"--{key.replace('_', '-')} {n}" for key, n in case.options.items())
    build = {"Design": name, "Options": options and f"`{options}`"}
    bank = design.codec.bank
    equality = {
        "Bands x taps, lags": f"{bank.bands} x {bank.taps.shape[1]}, {design.codec.coder.lags}",
        "Frames": f"{checks.frames * export.channels:,} + {checks.hard_frames * export.channels:,}",
        "Mismatches": checks.mismatches,
        "Clocks a pulse, counted": f"{checks.cycles_per_frame_mean:,.0f}",
        "Stated, for any input": f"{export.worst_case_cycles:,}",
    }
    samples = result.max_pulse_rate_hz * bank.samples * export.channels
    rates = {"Pulses/s": f"{result.max_pulse_rate_hz:,.0f}", "MS/s": f"{samples / 1e6:.1f}"}
    return build | equality, build | columns | rates, result


def report(measured):
    equality, routing, results = zip(*measured, strict=True)
    publish(
        "coded_routed",
        f"""
## Coded front ends after routing

`python -m benchmarks.coded_routed`. Each design is trained on a public capture, with the request
shown or with none. Its Verilog runs under Verilator on the test traces, and then on hard frames:
noise, full scale, silence, stalls, bad lengths and resets. Every byte and flag is compared with the
model's. Frames are counted over all the channels.

{table(list(equality))}

Each is routed with one seed, with {tools(*results)}.
The rates are the routed clock over the stated clocks, so they hold for any input. *MS/s* counts all
the channels.

{table(list(routing))}
""",
    )


def main():
    report([measure(case) for case in CASES])


if __name__ == "__main__":
    main()
