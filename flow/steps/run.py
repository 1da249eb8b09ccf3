"""The `run` step: the whole job, from a spec to verified Verilog and a report."""

from dataclasses import dataclass, replace
from pathlib import Path

from sparserx.flow.export import Export, verilog
from sparserx.flow.export.folder import DESIGN, Build, FolderUpdate
from sparserx.flow.io.files import check_output
from sparserx.flow.io.written import Written
from sparserx.flow.spec import Overrides, SpecLike, load_spec, spec_files
from sparserx.flow.steps.compare import Comparison, compare
from sparserx.flow.steps.cosim import CosimResult, cosim
from sparserx.flow.steps.design import design
from sparserx.flow.synth import SynthResult, synth
from sparserx.flow.synth.targets import TARGETS, choose
from sparserx.model.atomic import scratch_folder
from sparserx.model.progress import Progress, silent


@dataclass(frozen=True)
class RunResult:
    """The files that `run` wrote, and the result of each step."""

    design: Path
    report: Path
    comparison: Comparison
    export: Export
    cosim: CosimResult
    synth: SynthResult | None = None

    @property
    def failure(self) -> str | None:
        """Why the co-simulation or the synthesis did not pass."""
        return self.cosim.failure or (self.synth.failure if self.synth else None)


def run(
    spec: SpecLike,
    folder: Path | str,
    overrides: Overrides = (),
    *,
    frames: int | None = None,
    synth_target: str | None = None,
    progress: Progress = silent,
) -> RunResult:
    """Write `design.json`, `rtl/` and `report.html` into `folder`.

    Earlier results there stay as they are until the co-simulation has ended. It plays `frames`
    typical frames. With a `synth_target`, the report also has the area and the routed clock.

    For example, `run("sharp", "out").failure` is `None` if the Verilog equals the model.
    """
    source, spec, folder = spec, load_spec(spec, overrides), Path(folder)
    design_path, report_path, rtl = folder / "design.json", folder / "report.html", folder / "rtl"
    inputs, written = spec_files(source, spec), Written(rtl)
    check_output(rtl / DESIGN, *inputs)
    for path in design_path, report_path:
        written.check(path, *inputs)
    if synth_target is not None:
        choose("target", synth_target, TARGETS)
    made = design(spec, progress=progress)
    with scratch_folder() as scratch:
        progress("Writing the Verilog", 0, 1)
        export = verilog(made, scratch, spec.hardware)
        progress("Writing the Verilog", 1, 1)
        manifest = Build.open(scratch).manifest
        texts = {name: (scratch / name).read_text(encoding="utf-8") for name in manifest.files}
        texts[DESIGN] = made.text(rtl / DESIGN)
        FolderUpdate(rtl, manifest, texts, inputs)  # Refuses before the long steps.
        checked = cosim(scratch, frames=frames, progress=progress)
        comparison = compare(made, progress=progress)
    export = replace(export, verilog=rtl / export.verilog.name)
    result = RunResult(design_path, report_path, comparison, export, checked)
    page = _page(result, progress)
    FolderUpdate(rtl, manifest, texts, inputs).apply()
    written.write_text(design_path, made.text(design_path))
    written.write_text(report_path, page)
    if synth_target is not None:
        result = replace(result, synth=synth(rtl, target=synth_target, progress=progress))
        written.write_text(report_path, _page(result, progress))
    return result


def _page(result: RunResult, progress: Progress) -> str:
    from sparserx.flow.report import report_text

    progress("Drawing the report", 0, 1)
    steps = result.export, result.cosim, result.synth
    page = report_text(result.comparison, result.report.parent, *steps)
    progress("Drawing the report", 1, 1)
    return page
