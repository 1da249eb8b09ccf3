from pathlib import Path

import pytest
import tomli_w

from sparserx import InputError, Spec, load_spec

CLEAN = """\
name = "probe"

[capture]
path = "data/scan.npy"
gate = [150, 750]

[compression]
outputs = 150
"""


@pytest.fixture
def spec_from(tmp_path):
    def read(text, *overrides, encoding="utf-8"):
        path = tmp_path / "my probe.toml"
        path.write_bytes(text.encode(encoding))
        return load_spec(path, overrides)

    return read


def test_a_case_is_a_spec():
    spec = load_spec("smooth", ["compression.outputs=23", "core.form=Q", "seed=4"])
    assert (spec.name, spec.simulate.case, spec.seed) == ("smooth", "smooth", 4)
    assert (spec.compression.outputs, spec.core.form) == (23, "Q")


def test_a_files_paths_start_from_its_folder_and_an_overrides_from_here(spec_from, tmp_path):
    assert spec_from(CLEAN).capture.path == tmp_path / "data" / "scan.npy"
    spec = spec_from(CLEAN, "signal.pulse=reference.csv")
    assert spec.signal.pulse == Path.cwd() / "reference.csv"
    assert spec.files == [spec.capture.path, spec.signal.pulse]


def test_the_name_defaults_to_the_files(spec_from):
    assert spec_from("[simulate]").name == "my probe"


def test_overriding_keeps_what_was_set_apart_from_defaults(spec_from):
    spec = spec_from(CLEAN).override({"compression.tap_bits": 1})
    assert spec.compression.model_fields_set == {"outputs", "tap_bits"}
    assert spec.capture.gate == (150, 750)


def test_text_keys_take_digits_from_the_command_line():
    assert load_spec("sharp", ["name=2024"]).name == "2024"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("outputs = 150", '\toutputs="150"  # words'),
        CLEAN.replace("outputs = 150", "outputs = 150.0"),
        CLEAN.replace('"', "'").rstrip(),
    ],
)
def test_toml_as_people_save_it_is_the_clean_spec(spec_from, text):
    assert spec_from(text) == spec_from(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("outputs", "ouputs", "did you mean compression.outputs"),
        ("outputs", "Outputs", "did you mean compression.outputs"),
        ("[compression]", "[compresion]", r"did you mean compression\?"),
        ("[compression]", "[signal]", "did you mean compression.outputs"),
        ("path", "pth", "did you mean capture.path"),
        ('path = "data/scan.npy"', "", "capture.path is missing"),
        ("= 150\n", "= true\n", "compression.outputs is true"),
        ("= 150\n", "= 0\n", "compression.outputs is 0, but should be greater"),
        ("= 150\n", '= "many"\n', "a valid integer, or 'auto'"),
        ("= 150\n", "= 1,5\n", "decimals with a point"),
        ("[150, 750]", "150:750", r"range as \[first, last\]"),
        ("[150, 750]", "[750, 150]", "capture.gate"),
        ("[150, 750]", "[150]", "capture.gate"),
        ('"probe"', "\u201cprobe\u201d", "line 1.*curly quotes"),
        ('"probe"', "probe", "put text in quotes"),
        ("data/scan", r"C:\Users\scan", "single quotes"),
        ("data/scan", r"data\new", "single quotes"),
        ("[compression]", "[simulate]\n[compression]", "exactly one of"),
    ],
)
def test_a_fault_is_named(spec_from, old, new, message):
    with pytest.raises(InputError, match=message):
        spec_from(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"simulate": {}, "compression": {"ouputs": 3}}, "did you mean compression.outputs"),
        ({"simulate": {}, "compression": {"outputs": True}}, "compression.outputs is true"),
        ({"simulate": {}, "hardware": {"channels": 0}}, "hardware.channels is 0, but should be"),
        ({"capture": {}}, "capture.path is missing"),
        ({"seed": 1}, "exactly one of"),
    ],
)
def test_a_fault_in_python_gets_the_message_of_a_file(spec_from, tmp_path, tables, message):
    with pytest.raises(InputError, match=message) as from_file:
        spec_from(tomli_w.dumps(tables))
    for make in (lambda: Spec(**tables), lambda: Spec.model_validate(tables)):
        with pytest.raises(InputError) as direct:
            make()
        assert str(from_file.value) == f"{tmp_path / 'my probe.toml'}: {direct.value}"


def test_utf16_is_named(spec_from):
    with pytest.raises(InputError, match="save the spec as UTF-8"):
        spec_from(CLEAN, encoding="utf-16")


@pytest.mark.parametrize(
    ("spec", "override", "message"),
    [
        ("shrap", "seed=1", "did you mean sharp"),
        ("missing.toml", "seed=1", "neither a spec file nor a standard case"),
        ("sharp", "outputs=23", "did you mean compression.outputs"),
        ("sharp", "compression.outputs", "section.key=value"),
        ("sharp", "name.first=a", "name is not a section"),
        ("sharp", "simulate.snr_db=nan", "simulate.snr_db"),
    ],
)
def test_a_fault_on_the_command_line_is_named(spec, override, message):
    with pytest.raises(InputError, match=message):
        load_spec(spec, [override])


def test_sweep_keys_may_be_quoted_or_not(spec_from):
    spec = spec_from('[simulate]\n[sweep]\ncore.word_bits = [12, 18]\n"compression.stride" = [1]')
    assert spec.sweep == {"core.word_bits": [12, 18], "compression.stride": [1]}
