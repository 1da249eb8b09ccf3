"""Self-contained HTML pages."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from sparserx import __version__
from sparserx.flow.io.files import check_output, write_text
from sparserx.flow.plain import columns, from_folder, label, plain, readable
from sparserx.flow.report import coded, plots
from sparserx.flow.steps.compare import Comparison
from sparserx.flow.summary import summarise
from sparserx.hdl.options import DEFAULT_CLOCK_MHZ, HardwareOptions
from sparserx.model.dataset import Provenance
from sparserx.model.scores import SUCCESS_DB, SUCCESS_SHARE

if TYPE_CHECKING:  # These load Amaranth and cocotb, which a report of `compare` does not need.
    from sparserx.flow.export import Export
    from sparserx.flow.steps.cosim import CosimResult
    from sparserx.flow.synth import SynthResult

__all__ = ["page_text", "report", "report_text"]

_SHARES = {"missed", "false", "amplitude_rms", "strongest_within_one", "success_share"}


def report(
    comparison: Comparison,
    path: Path | str,
    *,
    export: "Export | None" = None,
    cosim: "CosimResult | None" = None,
    synth: "SynthResult | None" = None,
) -> None:
    """Write a design's report, with the results of `verilog`, `cosim` and `synth` if given.

    For example, `report(compare(design), "report.html", cosim=cosim("rtl"))`.
    """
    path = Path(path)
    check_output(path, *comparison.files, *([export.verilog] if export else []))
    write_text(path, report_text(comparison, path.parent, export, cosim, synth))


def report_text(
    comparison: Comparison,
    folder: Path,
    export: "Export | None",
    cosim: "CosimResult | None",
    synth: "SynthResult | None",
) -> str:
    """The report's HTML. It names other files from `folder`, where it is to be saved."""
    design = comparison.design
    verdict, is_coded = Provenance.of(design).verdict, design.kind == "coded"
    keys = Provenance.of(design).spec.get("hardware", {})
    options = export.options if export else HardwareOptions(**keys)
    facts = {
        "design": summarise(design),
        "comparison": comparison,
        "export": export,
        "clock_mhz": options.clock_mhz or DEFAULT_CLOCK_MHZ,
        "shortest_interval": export and export.shortest_interval,
        "rates": _rates(comparison, options) if export or options.pulse_rate else None,
        "cosim": cosim,
        "synth": synth,
        "cosim_failure": cosim and cosim.failure,
        "synth_failure": synth and synth.failure,
    }
    return page_text(
        "report.html",
        **from_folder(plain(facts), folder),
        success_db=SUCCESS_DB,
        success_share=SUCCESS_SHARE,
        verdict_plot=verdict and plots.verdict(verdict),
        signal_plot=coded.bank(design) if is_coded else plots.signal(design),
        code_plot=coded.codes(comparison) if is_coded else None,
        scan_plot=plots.scans(comparison) if comparison.echo_scores else None,
        echo_plot=plots.echoes(comparison),
        error_plot=plots.errors(comparison),
    )


def _rates(comparison: Comparison, options: HardwareOptions) -> dict[str, Any] | None:
    """Success against the guaranteed rate, for the build or else for the spec's pulse rate."""
    design, trial = comparison.design, comparison.sample.trial
    if design.core is None:
        return None
    from sparserx.flow.steps.pulse_rate import rate_scores
    from sparserx.hdl.plan import Plan

    return {
        "frames": len(trial.frames.codes),
        "rows": rate_scores(trial, Plan(design, options)),
    }


def _inline(figure: Figure) -> str:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=150, metadata={"Software": None})
    return f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"


def _cell(row: dict[str, Any], key: str) -> str:
    value = row.get(key)
    if isinstance(value, float) and key in _SHARES:
        return f"{value:.2%}"
    # A dotted key is a spec's, whose value stays as it was typed.
    is_level = isinstance(value, float) and "_db" in key and "." not in key
    return f"{value:.1f}" if is_level else readable(value)


def page_text(template: str, **fields: Any) -> str:
    """Fill a template. Text is escaped and pictures are inlined, so it needs no other file."""
    pages = Environment(
        loader=PackageLoader("sparserx.flow.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"columns": columns, "inline": _inline, "label": label, "readable": readable}
    pages.filters |= {"cell": _cell, "counted": "{:,.0f}".format}
    return pages.get_template(template).render(version=__version__, **fields)
