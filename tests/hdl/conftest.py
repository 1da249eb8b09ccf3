import pytest

from sparserx.flow.export import verilog
from sparserx.flow.steps.cosim import cosim


@pytest.fixture(scope="session")
def check(tmp_path_factory):
    """Export a design and co-simulate it in Icarus, which needs no compiling and shows X."""

    def run(design, *, frames=None, codes=None, load=None, **options):
        folder = tmp_path_factory.mktemp("rtl")
        export = verilog(design, folder, **options)
        frames = frames if codes is not None else frames or 8
        result = cosim(folder, simulator="icarus", frames=frames, codes=codes, load=load)
        assert result.failure is None
        assert result.hard_frames > 15
        return export, result

    return run
