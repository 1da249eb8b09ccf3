from pathlib import Path

import pytest

import sparserx
from sparserx.flow.sweep import words

SMALL = Path(__file__).parent.parent / "small.toml"


@pytest.fixture(autouse=True)
def fewer_frames(monkeypatch):
    monkeypatch.setattr(words, "_SEARCH_FRAMES", 600)
    monkeypatch.setattr(words, "TEST_FRAMES", 600)


def test_short_words_reach_the_error_on_other_frames(cli, tmp_path):
    result = cli("sweep", SMALL, "--error-db", -30, "-o", tmp_path, "--json").json
    assert [word["start"] for word in result["words"]] == [18] * 5
    assert result["stored_bits"] <= result["start_stored_bits"] * 2 / 3
    design = sparserx.Design.load(tmp_path / "design.json")
    chosen = {word["key"]: word["chosen"] for word in result["words"]}
    assert design.output_bits == chosen["compression.output_bits"] < 18
    assert design.core.word_bits == chosen["core.word_bits"] < 18
    comparison = sparserx.compare(design, seed=99)
    assert comparison.trial.score("core", comparison.decoded["core"], -30).success_share > 0.99


def test_a_loss_is_counted_from_the_long_words():
    settings = ["hardware.block=front-end", "compression.tap_bits=12"]
    found = sparserx.shorten_words(SMALL, settings, loss_db=10)
    assert [word["start"] for word in found.words] == [12, 18]
    before, after = (
        sparserx.compare(design.replace(core=None), seed=99)["host"].pooled_db
        for design in [found.start, found.design]
    )
    assert 4 < after - before < 10.5


def test_a_goal_out_of_reach_exits_1_and_writes_nothing(cli, tmp_path):
    settings = "--set=simulate.adc_bits=8", "--error-db=-60"
    assert "out of reach" in cli("sweep", SMALL, *settings, "-o", tmp_path, status=1).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "goal", [{}, {"error_db": 50}, {"loss_db": 0}, {"error_db": -9, "loss_db": 1}]
)
def test_there_is_one_goal(goal):
    with pytest.raises(sparserx.InputError, match="either"):
        sparserx.shorten_words(SMALL, **goal)


def test_a_coded_design_has_no_words_to_shorten():
    with pytest.raises(sparserx.InputError, match="no fixed words"):
        sparserx.shorten_words("sharp", ["compression.method=coded"], error_db=-20)
