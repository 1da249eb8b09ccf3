import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from sparserx.model.decoders.search.exact import add, load, new_fit, remove


@njit
def toggle_all(fit, matches, energy, moves):
    load(fit, matches, energy, moves, 0 * len(moves))
    for position in moves:
        found = -1
        for echo in range(fit.length[0]):
            if fit.positions[echo] == position:
                found = echo
        if found < 0:
            add(fit, position)
        else:
            remove(fit, found)


@given(st.lists(st.integers(0, 7), min_size=1, max_size=40))
def test_adding_and_removing_echoes_keeps_the_least_squares_fit(moves):
    values = np.random.default_rng(0).standard_normal((12, 18)).view(complex)
    columns, frame = values[:, :8], values[:, 8]
    fit = new_fit(columns.conj().T @ columns, 8)
    toggle_all(fit, columns.conj().T @ frame, np.vdot(frame, frame).real, np.array(moves))

    count = fit.length[0]
    positions = fit.positions[:count]
    assert set(positions) == {position for position in moves if moves.count(position) % 2}
    chosen = columns[:, positions]
    gram = chosen.conj().T @ chosen
    amplitudes = np.linalg.solve(gram, chosen.conj().T @ frame)
    residual = frame - chosen @ amplitudes
    assert fit.match[8 : 8 + count] == pytest.approx(amplitudes)
    assert fit.match[:8] == pytest.approx(columns.conj().T @ residual, abs=1e-9)
    assert -fit.unspanned[8 : 8 + count] == pytest.approx(np.linalg.inv(gram).diagonal().real)
    assert fit.residual[0] == pytest.approx(np.vdot(residual, residual).real)
    assert fit.log_volume[0] == pytest.approx(np.linalg.slogdet(gram)[1], abs=1e-9)
