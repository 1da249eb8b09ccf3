"""The judge of a scene must pass only what the contract allows."""

import numpy as np
import pytest

from sparserx.sim.scenes import Beats, Scene, differences

A, B, C, NEW_B, NEW_C = ((bytes([word]), 0) for word in range(5))
FLAGGED = _, FLAGGED_B, FLAGGED_C = [(data, 8) for data, _ in (A, B, C)]


@pytest.mark.parametrize(
    ("settings", "found", "passes"),
    [
        ({}, [A, B, C], True),
        ({}, [A, B], False),
        ({}, [A, B, C, C], False),
        ({}, [A, C, B], False),
        ({"reset_after": 9}, [A], True),
        ({"reset_after": 9}, [B], False),
        ({"reset_after": 9}, [], False),
        ({"reset_after": 9, "after_drop": FLAGGED}, [A, FLAGGED_C], True),
        ({"reset_after": 9, "after_drop": FLAGGED}, [A], False),
        ({"reset_after": 9, "after_drop": FLAGGED}, [], False),
        ({"after_drop": FLAGGED}, [A, FLAGGED_C], True),
        ({"after_drop": FLAGGED}, [A, C], False),
        ({"after_drop": FLAGGED}, [A, FLAGGED_B, C], False),
        ({"reloaded": [A, NEW_B, NEW_C]}, [A, B, NEW_C], True),
        ({"reloaded": [A, NEW_B, NEW_C]}, [A, NEW_B, C], False),
        ({"reloaded": [A, NEW_B, NEW_C]}, [A, B, C], False),
    ],
)
def test_only_honest_output_passes(settings, found, passes):
    scene = Scene("scene", np.zeros((3, 2), np.uint8), [A, B, C], **settings)
    beats = Beats(found, np.arange(len(found)), unfinished=False)
    assert (differences(scene, beats, 8) == []) == passes
