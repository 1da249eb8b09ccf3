"""The compiled entry point of the host decoder."""

from numba import njit

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.search.average import average
from sparserx.model.decoders.search.restarts import (
    Frame,
    Rules,
    Scratch,
    cost,
    explains,
    find,
    in_doubt,
    misfit,
)
from sparserx.model.decoders.search.support import OPTIONS, SOURCES, Fit, amplitude, power

__all__ = ["decode_block"]


@njit(**OPTIONS, nogil=True, cache=True)
def decode_block(
    views: FloatArray,
    fit: Fit,
    guide: Fit,
    rules: Rules,
    scratch: Scratch,
    unit: float,
    echoes: FloatArray,
    failures: FloatArray,
    sources: int = SOURCES,
) -> None:
    """Add each frame's echoes, times `unit`, to `echoes`. Note the cost and misfit of a failure.

    A row of `views` is the whitened frame, its inner products with the columns, then the guide's.
    """
    outputs, size = rules.outputs, len(fit.norms)
    for index in range(len(views)):
        view, found, energy = views[index], echoes[index], 0.0
        for n in range(outputs):
            energy += power(view[n])
        # Every frame has the same random numbers, so its result does not depend on its neighbours.
        scratch.seed[0] = 1
        find(fit, guide, Frame(view[outputs:], energy, view[-size:]), rules, scratch)
        count = fit.length[0]
        if not explains(fit, rules):
            # A long search finds some fit of many echoes by luck, so those must win by a margin.
            failures[index, 0] = cost(fit, rules) + outputs * (count > rules.trusted)
            failures[index, 1] = misfit(fit, rules)
        elif in_doubt(fit, rules, scratch):
            average(fit, rules, scratch, found)
            for n in range(size):
                found[n] *= unit
            continue
        for echo in range(count):
            found[fit.positions[echo]] = unit * amplitude(fit, echo)
