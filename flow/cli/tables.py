"""`sparserx tables`."""

from sparserx.flow.cli.options import AsJson, BuildFolder, DesignFile, Output
from sparserx.flow.cli.output import show


def tables(
    design: DesignFile, folder: BuildFolder, header: Output, as_json: AsJson = False
) -> None:
    """Write a C header that loads a new design into a reloadable build."""
    from sparserx.flow import export
    from sparserx.flow.io.files import check_output
    from sparserx.model.design import Design

    check_output(header, design)
    show(export.tables(Design.load(design), folder, header), as_json)
