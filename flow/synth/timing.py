"""The clock that a routed design can be trusted to reach."""

from typing import Any

__all__ = ["critical_path", "trusted_clock"]

_ICE40_MULTIPLIER_NS = 20.0
"""The iCE40 UltraPlus data sheet allows 50 MHz for a 16 x 16 multiplier with no pipelining."""


def critical_path(report: dict[str, Any]) -> str:
    """The slowest path from the clock to itself, in a sentence."""
    paths = [path for path in report["critical_paths"] if path["from"] == path["to"] != "<async>"]
    steps = max((path["path"] for path in paths), key=lambda steps: sum(s["delay"] for s in steps))
    nets = [step["net"] for step in steps if step["type"] == "routing"]
    routing = sum(step["delay"] for step in steps if step["type"] == "routing")
    return (
        f"{sum(step['delay'] for step in steps):.2f} ns, of which {routing:.2f} is routing, "
        f"through {len(nets)} nets from {nets[0]} to {nets[-1]}"
    )


def _open_sides(parameters: dict[str, str]) -> int:
    """How many of an iCE40 multiplier's two sides have no register inside the cell."""
    value = {name: int(bits, 2) for name, bits in parameters.items()}
    inputs = value.get("A_REG") and value.get("B_REG")
    selects = value.get("TOPOUTPUT_SELECT"), value.get("BOTOUTPUT_SELECT")
    outputs = selects == (1, 1) or (selects == (3, 3) and value.get("PIPELINE_16x16_MULT_REG2"))
    return (not inputs) + (not outputs)


def trusted_clock(report: dict[str, Any], cells: list[dict[str, Any]]) -> tuple[float | None, str]:
    """In megahertz, with a note where that is not nextpnr's own figure.

    nextpnr times an ECP5 multiplier only if none of its registers is used. It never times an
    iCE40's, and takes all its pins for registers. There the data sheet's delay is used, plus
    nextpnr's longest path for each side that has no register.
    """
    routed = min(clock["achieved"] for clock in report["fmax"].values())
    for cell in cells:
        registers = [use for name, use in cell["parameters"].items() if name.endswith("_CLK")]
        if cell["type"] == "MULT18X18D" and any(use.strip() != "NONE" for use in registers):
            return None, "no clock is given, as nextpnr cannot time a multiplier's own registers"
    sides = [_open_sides(cell["parameters"]) for cell in cells if cell["type"] == "SB_MAC16"]
    if sides and (bound := 1000 / (_ICE40_MULTIPLIER_NS + max(sides) * 1000 / routed)) < routed:
        return bound, (
            f"nextpnr gives {routed:.1f} MHz but does not time iCE40 multipliers, "
            "so the clock is a lower bound that allows for them"
        )
    return routed, ""
