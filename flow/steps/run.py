"""The `run` step: the whole job, from a spec to verified Verilog and a report."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sparserx.flow.export import Export, verilog
from sparserx.flow.export.folder import Build, write_folder
from sparserx.flow.io.files import check_output, write_text
from sparserx.flow.spec import Overrides, SpecLike, load_spec
from sparserx.flow.steps.compare import Comparison, compare
from sparserx.flow.steps.cosim import CosimResult, cosim
from sparserx.flow.steps.design import design
from sparserx.flow.synth import SynthResult, synth
from sparserx.flow.synth.targets import TARGETS, choose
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
    spec, folder = load_spec(spec, overrides), Path(folder)
    design_path, report_path, rtl = folder / "design.json", folder / "report.html", folder / "rtl"
    for path in design_path, report_path, rtl / "design.json":
        check_output(path)
    if synth_target is not None:
        choose("target", synth_target, TARGETS)
    made = design(spec, progress=progress)
    with TemporaryDirectory(prefix="sparserx-") as scratch:
        progress("Writing the Verilog", 0, 1)
        export = verilog(made, scratch, spec.hardware)
        progress("Writing the Verilog", 1, 1)
        checked = cosim(scratch, frames=frames, progress=progress)
        comparison = compare(made, progress=progress)
        export = replace(export, verilog=rtl / export.verilog.name)
        result = RunResult(design_path, report_path, comparison, export, checked)
        page = Path(scratch, report_path.name)
        _report(result, page, progress)
        manifest = Build.open(scratch).manifest
        texts = {name: Path(scratch, name).read_text(encoding="utf-8") for name in manifest.files}
        write_folder(rtl, manifest, texts)
        made.save(design_path)
        write_text(report_path, page.read_text(encoding="utf-8"))
    if synth_target is not None:
        result = replace(result, synth=synth(rtl, target=synth_target, progress=progress))
        _report(result, report_path, progress)
    return result


def _report(result: RunResult, path: Path, progress: Progress) -> None:
    from sparserx.flow.report import report

    progress("Drawing the report", 0, 1)
    report(result.comparison, path, export=result.export, cosim=result.cosim, synth=result.synth)
    progress("Drawing the report", 1, 1)
