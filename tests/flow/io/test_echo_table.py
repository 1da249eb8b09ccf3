import io

import numpy as np

from sparserx import Status
from sparserx.flow.io.echo_table import EchoWriter
from sparserx.model.cases import CASES
from sparserx.model.design import Adc
from sparserx.model.echoes.finder import EchoFinder


def test_rows_count_frames_and_channels_across_chunks_and_give_seconds():
    file, echoes = io.StringIO(), np.zeros((3, 100))
    echoes[0, [10, 11]], echoes[2, 0] = [500, 250], 80
    adc = Adc(bits=16, gate=(1, 199), sample_rate=1e6)
    writer = EchoWriter(file, CASES["sharp"].signal(), adc, channels=2)
    listed = EchoFinder(CASES["sharp"].signal()).in_echoes
    writer.write(listed(echoes[:2]), np.array([0, Status.DROPPED]))
    writer.write(listed(echoes[2:]), np.array([Status.SATURATED]))
    assert file.getvalue().splitlines() == [
        "frame,channel,time,amplitude,flags",
        "0,0,6e-05,500,0",
        "0,0,6.1e-05,250,0",
        "0,1,,,8",
        "1,0,5e-05,80,1",
    ]


def test_iq_echoes_have_a_phase():
    file, echoes = io.StringIO(), np.zeros((1, 256), complex)
    echoes[0, 20] = 3000j
    signal = CASES["radar"].signal()
    EchoWriter(file, signal, Adc(bits=12)).write(
        EchoFinder(signal).in_echoes(echoes), np.zeros(1, int)
    )
    assert file.getvalue() == "frame,channel,time,amplitude,flags,phase\n0,0,51.5,3000,0,1.5708\n"
