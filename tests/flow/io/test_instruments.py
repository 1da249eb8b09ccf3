"""Tables as oscilloscopes, loggers and scripts write them give the traces and the rate."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sparserx import InputError

TEK_SETTINGS = [
    '"Record Length",3840,"Points"',
    '"Sample Interval",1.0E-8,s',
    '"Trigger Point",12,"Samples"',
    ",,",
    "Source,CH1,",
    "Vertical Scale,0.05,",
]
RECORDS = {
    # What comes before the rows, and a row from sample n, its time t in seconds and its volts v.
    "Tektronix MSO": (
        "Model,MSO54\nHorizontal Units,s\nSample Interval,1e-08\nRecord Length,3840\n\nTIME,CH1",
        "{t:.8e},{v:.3f}",
    ),
    "Tektronix TDS": ("", "{tek},{t:.9f},{v:.3f},"),
    "Tektronix, values alone": ("Sample Interval,1e-08\nRecord Length,3840\nCH1", "{v:.3f}"),
    "Keysight InfiniiVision": ("x-axis,1\nsecond,Volt", "{t:+.6E},{v:+.5E}"),
    "Keysight Infiniium": (
        "Revision:,0\nPoints:,3840\nXInc:,1.0E-08\nXUnits:,second\nYUnits:,Volt\nData:,",
        "{t:.6E},{v:.3f}",
    ),
    "Rigol DS1000Z": ("X,CH1,Start,Increment,\nSequence,Volt,-2e-06,1.0e-08", "{n},{v:.2e},"),
    "Rigol DHO": ("CH1V,t0 =-2.000000e-06, tInc = 1.000000e-08,", "{v:.4e},,"),
    "Rigol DS1000E": ("X,CH1,\nSecond,Volt,", "{t:.5e},{v:.2e},"),
    "Siglent": (
        "Record Length,Analog:3840\nSample Interval,CH1:0.0000000100\nSource,CH1\nSecond,Volt",
        "{t:.10f},{v:.3f}",
    ),
    "LeCroy": (
        "LECROYWR104,5,Waveform\nSegments,1,SegmentSize,3840\nSegment,TrigTime,TimeSinceSegment1\n"
        "#1,01-Jan-2020 10:00:00,0\nTime,Ampl",
        "{t:.7g},{v:.6g}",
    ),
    "PicoScope": ("Time,Channel A\n(us),(mV)\n", "{us:.8f},{mv:.8f}"),
    "PicoScope in German": ("Zeit;Kanal A\n(ms);(V)\n", "{ms:.8f};{v:.8f}"),
    "Yokogawa": ('"Model Name","DLM"\n"HResolution",1e-08\n"HOffset",-2e-6', ",{v:.4e},"),
    "LabVIEW": (
        "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n\nSamples\t3840\t\n"
        "X0\t0.0E+0\t\nDelta_X\t1.0E-8\t\n***End_of_Header***\t\t\nX_Value\tVoltage\tComment",
        "\t{v:.6f}",
    ),
    "LabVIEW with too few decimals": ("Delta_X\t1.0E-8\nX_Value\tVoltage", "{t:.6f}\t{v:.6f}"),
    "Digilent": ("#Sample rate: 1e+08Hz\n#Samples: 3840\n\nIndex,Channel 1 (V)", "{n},{v:.3f}"),
    "settings on the right": ("", "{t:.9f},{v:.3f},,{tek}"),
    "LabVIEW waveform": (
        "waveform\t[0]\nt0\t1/2/2026  10:00:00\ndelta t\t1.0E-8\n\ntime\tY[0]",
        "1/2/2026  10:00:00.{n:08}\t{v:.6E}",
    ),
    "coarse times": ("X,CH1", "{late:.3e},{v:.3f}"),
    "NumPy": ("# t_us volts", "{us:.18e} {v:.18e}"),
    "aligned": ("  Time (ns)    Signal (V)", "  {ns:9.1f}  {v:9.3f}"),
    "pandas": (",time_s,voltage", "{n},{t:.9g},{v:.3f}"),
    "times last": ("volts,Time [µs]", "{v:.3f},{us:.2f}"),
    "no heading": ("", "{t:.6e},{v:.3f}"),
    "a signal called x": ("t,x", "{t:.6e},{v:.3f}"),
}


def record(codes, above, row, restart=None):
    lines = [above] if above else []
    for n, code in enumerate(codes.ravel().tolist()):
        t = (n % restart if restart else n) * 1e-8 - 2e-6
        fields = {"t": t, "ms": t * 1e3, "us": t * 1e6, "ns": t * 1e9, "late": t + 1.1e-4}
        tek = TEK_SETTINGS[n] if n < len(TEK_SETTINGS) else ",,"
        volts = {"v": code * 0.002, "mv": code * 2, "frame": n // 96, "sample": n % 96}
        line = row.format(n=n, tek=tek, **fields, **volts)
        lines.append(line.replace(".", ",") if ";" in row else line)
    return "\n".join(lines) + "\n"


@pytest.fixture
def read_text(read, tmp_path):
    def both(text, **keys):
        (tmp_path / "scope.csv").write_text(text, encoding="utf-8")
        capture, found = read(tmp_path / "scope.csv", **keys)
        return found, capture.adc.sample_rate

    return both


@pytest.mark.parametrize("instrument", RECORDS)
def test_a_long_record(instrument, codes, read_text):
    found, rate = read_text(record(codes, *RECORDS[instrument]), period=96)
    assert_array_equal(found, codes)
    assert rate == 1e8


@pytest.mark.parametrize(
    ("above", "row", "rate"),
    [
        (*RECORDS["LeCroy"], 1e8),
        ("frame,sample,value", "{frame},{sample},{v:.3f}", None),
        ("shot,volts", "{frame},{v:.3f}", None),
    ],
)
def test_segments_down_one_column_are_traces(above, row, rate, codes, read_text):
    for keys in {}, {"period": 96}:
        found = read_text(record(codes, above, row, restart=96), **keys)
        assert (found[0].tolist(), found[1]) == (codes.tolist(), rate)


def test_each_channel_with_its_own_settings_and_times(codes, read_text):
    text = record(codes, "", "{tek},{t:.9f},0.5,,{tek},{t:.9f},{v:.3f},")
    found, rate = read_text(text, period=96, channel=1)
    assert (found.tolist(), rate) == (codes.tolist(), 1e8)


def test_columns_called_i_and_q_are_joined(codes, read_text):
    found, _ = read_text(record(codes, "Q,time,I", "{v:.3f},{t:.6e},0.002"), period=96)
    assert_array_equal(found, np.stack([np.ones_like(codes), codes], axis=-1))


@pytest.mark.parametrize(
    "heading",
    ["Time (\ufffds)", "Time (?s)", "Time (Âµs)", "Time (div)", "Time", "Time (1e-6 s)", "x_mm"],
)
def test_a_unit_that_is_not_understood_is_never_seconds(heading, codes, read_text):
    found, rate = read_text(record(codes, f"{heading},A", "{us:.2f},{v:.3f}"), period=96)
    assert (found.tolist(), rate) == (codes.tolist(), None)


def without_line(text, number):
    return "\n".join(line for n, line in enumerate(text.split("\n"), 1) if n != number)


@pytest.mark.parametrize(
    ("above", "row", "spoil", "cause"),
    [
        ("t,a", "{t:.6e},{v:.3f}", lambda text: without_line(text, 900), "on line 900"),
        ("t,a", "{t:.6e},{v:.3f}", lambda text: text.replace("-2.000000e-06", "n/a"), "line 2"),
        ("t,a", "{t:.6e},{v:.3f} V", str, "not a plain number"),
        ("t,A (V),B (mV)", "{t:.6e},{v:.3f},{mv}", str, "different units"),
        ("t,channel,a", "{t:.6e},{sample},{v:.3f}", str, "set columns"),
        ("Time,CH1", "{t:.6e},", str, "only times and labels"),
        ("Index,Time", "{n},{t:.6e}", str, "only times and labels"),
    ],
)
def test_what_would_be_misread_is_refused(above, row, spoil, cause, codes, read_text):
    with pytest.raises(InputError, match=cause):
        read_text(spoil(record(codes, above, row)), period=96)


def test_a_spreadsheets_letters_are_not_labels(codes, read_text):
    letters = [first + chr(65 + n) for first in ("", "A", "B", "C") for n in range(26)][:96]
    text = "\n".join(",".join(map(str, row)) for row in [letters, *codes])
    assert_array_equal(read_text(text)[0], codes)


def test_numbered_samples_are_put_in_order_and_none_may_be_empty(codes, read_text):
    order = sorted(range(96), key=str)
    rows = [[f"s{n}" for n in order], *codes[:, order].tolist()]
    assert_array_equal(read_text("\n".join(",".join(map(str, row)) for row in rows))[0], codes)
    rows[0].append("s96")
    with pytest.raises(InputError, match=r"column 97 .* holds no numbers"):
        read_text("\n".join(",".join(map(str, row)) for row in rows))


def test_headings_that_the_samples_contradict_are_asked_about(codes, read_text):
    text = "\n".join(",".join(map(str, row)) for row in [[f"s{n}" for n in range(40)], *codes.T])
    with pytest.raises(InputError, match="set time_axis"):
        read_text(text)
    assert_array_equal(read_text(text, time_axis=0)[0], codes)


@pytest.mark.parametrize("times", ["{t:.1e}", "{late:.5f}", "{late:.2f}"])
def test_times_with_hardly_any_digits_are_no_channel(times, codes, read_text):
    assert_array_equal(read_text(record(codes, "", times + ",{v:.3f}"), period=96)[0], codes)


@pytest.mark.parametrize(
    ("heading", "labels"),
    [
        ([], lambda n: [n // 4 * 0.5, n % 4 * 0.5]),
        ([], lambda n: [7, n]),
        ([["id", "gain", "samples..."]], lambda n: [n * n % 17, n * n % 5]),
    ],
)
def test_labels_without_a_full_heading(heading, labels, codes, read_text):
    rows = heading + [[*labels(n), *trace] for n, trace in enumerate(codes)]
    assert_array_equal(read_text("\n".join(",".join(map(str, row)) for row in rows))[0], codes)


def test_a_column_that_may_be_times_is_asked_about(codes, read_text):
    stamps = np.random.default_rng(0).exponential(size=len(codes)).cumsum() ** 2
    text = "\n".join(",".join(map(str, [t, *row])) for t, row in zip(stamps, codes, strict=True))
    with pytest.raises(InputError, match=r"set columns to \[1, 97\] to leave it out"):
        read_text(text)
    assert_array_equal(read_text(text, columns=(1, 97))[0], codes)


def trace_rows(values, rng):
    """A heading or None, the rows with a trace in each, and the rate that they show."""
    n = np.arange(len(values))
    labels = {
        "frame": n // 2,
        "channel": n % 2,
        "Index": n + 1,
        "": n,
        "x_mm": n * 0.25 - 3,
        "timestamp": 1.7e9 + n * 0.5,
        "Time (ms)": n * 1.5,
        "name": [f"shot {i}" for i in n],
        "date": [f"2026-03-01T10:00:{i:02}" for i in n],
    }
    style = rng.choice(["s{n}", "Sample {n}", "{n}", "{t:.3e}", "{ns}ns", "none"])
    if style != "none":
        labels |= {"gain_db": 20 + 0 * n, "probe temperature": rng.normal(25, 1, len(n)).round(2)}
    chosen = rng.permutation(list(labels))[: rng.integers(3)].tolist()
    names = [style.format(n=i, t=i * 1e-8, ns=10 * i) for i in range(values.shape[1])]
    rows = [[*(labels[name][i] for name in chosen), *row] for i, row in enumerate(values)]
    return (
        None if style == "none" else chosen + names,
        rows,
        1e8 if "t" in style or "ns" in style else None,
    )


def trace_columns(values, rng):
    """The same, with a trace in each column."""
    n = np.arange(values.shape[1])
    name, times, rate = [
        ("Time (us)", [f"{i / 100:.2f}" for i in n], 1e8),
        ("t", [f"{i * 1e-8:.2e}" for i in n], 1e8),
        ("time_ns", n * 10 - 200, 1e8),
        ("Sample", n, None),
        ("Index", n, None),
        ("", n, None),
    ][rng.integers(6)]
    style = rng.choice(["ch{}", "Trace {}", "{}", "A{}"])
    names = [style.format(i) for i in range(len(values))]
    if rate and rng.random() < 0.3:
        rows = [
            [cell for v in row for cell in (t, v)] for t, row in zip(times, values.T, strict=True)
        ]
        return [cell for each in names for cell in (name, each)], rows, rate
    return [name, *names], [[t, *row] for t, row in zip(times, values.T, strict=True)], rate


@pytest.mark.parametrize("seed", range(150))
def test_traces_in_random_layouts_come_back(seed, codes, read_text):
    rng = np.random.default_rng(seed)
    spelling, scale = [("{:.0f}", 1), ("{:.3f}", 0.002), ("{:+.4E}", 0.002)][rng.integers(3)]
    values = np.vectorize(spelling.format)(codes * scale)
    heading, rows, rate = (trace_rows if rng.random() < 0.6 else trace_columns)(values, rng)
    delimiter = rng.choice([",", ";", "\t", ", "])
    comma, quoted = "," not in delimiter and rng.random() < 0.5, rng.random() < 0.2
    titles = [
        [],
        [["Scan 7 of the block"], []],
        [["Operator", "A. N."], ["Points", 96]],
        [["# v2"]],
    ]
    above = titles[rng.integers(4)] + ([heading] if heading else [])
    below = [[], [[], []], [["End of data"]]][rng.integers(3)]

    def line(cells):
        texts = (str(cell).replace(".", ",") if comma else str(cell) for cell in cells)
        return delimiter.join(f'"{text}"' if quoted else text for text in texts) + ending

    ending = rng.choice(["\n", "\r\n", delimiter + "\n"])
    found = read_text("\ufeff" * rng.integers(2) + "".join(map(line, above + rows + below)))
    assert (found[0].tolist(), found[1]) == (codes.tolist(), rate)
