"""`sparserx design`."""

from pathlib import Path

from sparserx.flow.cli.options import AsJson, Output, Overrides, SpecName
from sparserx.flow.cli.output import progress_bars, show

__all__ = ["design"]


def design(
    spec: SpecName,
    output: Output = Path("design.json"),
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Learn the pulse, the filter and the core, and quantise them."""
    from sparserx.flow.io.files import check_output
    from sparserx.flow.spec import load_spec
    from sparserx.flow.steps import design as designing
    from sparserx.flow.summary import summarise

    checked = load_spec(spec, overrides or ())
    check_output(output, Path(spec), *checked.files)
    with progress_bars() as progress:
        made = designing.design(checked, progress=progress)
    made.save(output)
    show(summarise(made) | {"design": output}, as_json)
