"""The files that go with the Verilog: datasheet, templates, constraints, taps and a bench."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from sparserx import __version__
from sparserx.flow.export.folder import Manifest
from sparserx.flow.frames import model_frames
from sparserx.hdl import ports
from sparserx.hdl.options import DEFAULT_CLOCK_MHZ
from sparserx.model import link
from sparserx.model.design import FrontEnd
from sparserx.sim.packets import lone_packets
from sparserx.sim.scenes import hex_lines, mark_bytes
from sparserx.sim.script import Script

if TYPE_CHECKING:
    from jinja2 import Environment

    from sparserx.hdl.estimate import Area
    from sparserx.hdl.plan import Plan

__all__ = ["documents", "render", "self_test"]


@cache
def _templates() -> "Environment":
    import jinja2

    folders = [(__package__, "templates"), ("sparserx.constraints", "")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(*folder) for folder in folders]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"version": __version__, "ports": ports}
    return environment


def render(template: str, **values: Any) -> str:
    """Fill a template. No user's text reaches one, except names that are plain identifiers."""
    return _templates().get_template(f"{template}.j2").render(**values)


def _tap_files(front_end: FrontEnd, name: str) -> dict[str, str]:
    """One period in two's complement, and the whole filter for a stock FIR. I and Q are apart."""
    bits, sizes = max(front_end.tap_bits, 2), front_end.filter
    length = sizes.samples + (sizes.outputs - 1) * sizes.stride
    files = {}
    for suffix, taps in zip(
        ["_i", "_q"] if front_end.parts == 2 else [""], front_end.taps.T, strict=True
    ):
        digits = [f"{tap % 2**bits:0{-(-bits // 4)}x}" for tap in taps.tolist()]
        files[f"taps/{name}{suffix}.hex"] = "\n".join(digits) + "\n"
        files[f"taps/{name}{suffix}.coe"] = render(
            "taps.coe", taps=np.resize(taps, length).tolist(), front_end=front_end
        )
    return files


def self_test(plan: "Plan", manifest: Manifest) -> dict[str, str]:
    """A module that plays three frames to the build and checks its answers, and their vectors."""
    design, name = plan.design, plan.name
    script = Script(plan, design, manifest.typical_cycles)
    codes = model_frames(design, 2 * manifest.input.channels).codes
    typical = link.send(design, codes).values if manifest.block == "core" else codes
    # A saturating frame could keep a core busy for a million clocks, so a core gets silence.
    extreme = script.hard_frames(typical)[[int(manifest.block != "front-end")]]
    frames = np.concatenate([script.in_channels(typical, 2), script.in_channels(extreme, 1)])
    scene = script.scene("self-test", frames, window=1)
    answers, widths = [], manifest.widths
    for data, user in lone_packets(scene) if scene.packing else scene.expected:
        words = np.frombuffer(data, np.uint8).reshape(-1, widths.out_data // 8)
        marks = mark_bytes([0] * (len(words) - 1) + [user << 1 | 1], widths.out_user + 1)
        answers.append(np.hstack([words, marks]))
    expected = np.concatenate(answers)
    lasts = 1 if scene.packing else scene.lasts
    sizes = {"inputs": len(scene.stimulus), "outputs": len(expected), "lasts": lasts}
    sizes |= {"in_row": 8 * scene.stimulus.shape[1], "out_row": 8 * expected.shape[1]}
    return {
        f"{name}_self_test.v": render("self_test.v", build=manifest, **sizes),
        f"{name}_input.hex": hex_lines(scene.stimulus),
        f"{name}_output.hex": hex_lines(expected),
    }


def documents(plan: "Plan", manifest: Manifest, area: "Area", note: str | None) -> dict[str, str]:
    """Each file's text, by its path within the folder."""
    name, design = plan.name, plan.design
    timeout = Script(plan, design, manifest.typical_cycles).timeout
    values = {"build": manifest, "clock_mhz": plan.options.clock_mhz or DEFAULT_CLOCK_MHZ}
    datasheet = "coded.md" if plan.codes else "words.md"
    texts = {
        "datasheet.md": render(datasheet, plan=plan, area=area, note=note, **values),
        f"{name}.core": render("fusesoc.core", **values),
        f"{name}.veo": render("instance.veo", **values),
        f"{name}.vlt": render("waivers.vlt", **values),
    }
    bench = self_test(plan, manifest)
    rows = {f"{side}s": bench[f"{name}_{side}.hex"].count("\n") for side in ("input", "output")}
    bench[f"{name}_tb.v"] = render("tb.v", timeout=timeout, **rows, **values)
    texts |= {f"bench/{path}": text for path, text in bench.items()}
    for kind in ["xdc", "sdc", "lpf"]:
        texts[f"constraints/{name}.{kind}"] = render(f"clock.{kind}", whole=True, **values)
    if plan.block != "core" and design.front_end:
        texts |= _tap_files(design.front_end, name)
    if manifest.register_map:
        texts[f"software/{name}.h"] = render("registers.h", **values)
        regions = plan.regions(design)
        texts[f"software/{name}_tables.h"] = render(
            "tables.h", name=name, regions=regions, **values
        )
    return texts
