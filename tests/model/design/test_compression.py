import pytest
from pydantic import ValidationError

from sparserx.model.design.compression import CompressionOptions
from sparserx.model.errors import InputError


def test_the_default_keeps_a_quarter_of_the_samples():
    assert [CompressionOptions().outputs_for(samples) for samples in (3, 600)] == [1, 150]


@pytest.mark.parametrize(
    "options",
    [{"outputs": 1025}, {"outputs": 0}, {"tap_bits": 32}, {"output_bits": 33}, {"period": 10**6}],
)
def test_sizes_past_the_limits_are_refused_by_name(options):
    with pytest.raises(ValidationError, match=next(iter(options))):
        CompressionOptions(**options)


@pytest.mark.parametrize(
    ("options", "samples", "message"),
    [
        ({}, 4097, "the limit is 4096"),
        ({"outputs": 200}, 198, "only 198 samples"),
        ({"stride": 200}, 198, "shorter stride"),
        ({"outputs": "auto", "learner": "ls-mbd"}, 198, "needs a number"),
    ],
)
def test_what_does_not_suit_the_frame_is_refused(options, samples, message):
    with pytest.raises(InputError, match=message):
        CompressionOptions(**options).check(samples)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bits": 400, "error_db": -20}, "bits and error_db"),
        ({"bits": 400, "outputs": 20}, "bits and outputs"),
        ({"method": "coded", "outputs": "auto"}, "which outputs asks"),
        ({"method": "coded", "output_bits": 16}, "which output_bits asks"),
        ({"method": "coded", "tap_bits": 1}, "which tap_bits under 6 asks"),
        ({"learner": "ls-mbd", "bits": 400}, "needs a number"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        CompressionOptions(**options)


def test_a_copy_remembers_which_lengths_the_user_set():
    options = CompressionOptions(tap_bits=16).replace(error_db=-20)
    assert (options.given("tap_bits"), options.given("output_bits")) == (16, None)
    assert options.output_bits == 16
