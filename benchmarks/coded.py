"""Real bytes of coded designs against conventional codecs, on the public captures' test traces."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

import sparserx
from benchmarks import public
from benchmarks.kept import kept
from benchmarks.libraries import MOST_FRAMES, library_bits
from benchmarks.page import PAGE, publish, table
from benchmarks.timing import time_command
from sparserx.model import conventional
from sparserx.model.learning.judging import rotated
from sparserx.model.scores import waveform_db

ERRORS_DB = {
    "aluminium": (-15, -20),
    "copper": (-25, -35),
    "c-scan": (-20, -28),
    "ground-radar": (-20, -30),
    "tank": (-30, -40),
    "uwb": (-15, -20),
    "spad": (-17, -22),
}
CONTEXT = conventional.CONTEXT


@kept
def peers(train, test, errors_db):
    """Each other codec's bits a frame at these errors, with every frame coded alone."""
    errors_db = np.array(errors_db)
    return conventional.curves(train, test, errors_db) | library_bits(test, errors_db, whole=False)


def round_trip(design, traces):
    """The mean and the longest code in bits, and the waveforms, through a file of real bytes."""
    with TemporaryDirectory() as name:
        capture, sent, rebuilt = (Path(name, file) for file in ["traces.npy", "z.bin", "w.npy"])
        np.save(capture, traces)
        longest = sparserx.compress_file(design, capture, sent, time_axis=1).longest_frame_bits
        sparserx.recover_file(design, sent, waveform=rebuilt)
        return 8 * sent.stat().st_size / len(traces), longest, np.load(rebuilt)


@kept
def _design_file(name, train, test, settings):
    with TemporaryDirectory() as scratch:
        spec = public.write_spec(folder := Path(scratch, name), train, test)
        sets = [word for setting in settings for word in ("--set", setting)]
        usage = time_command("design", spec, *sets, "-o", "design.json", folder=folder)
        return (folder / "design.json").read_bytes(), usage


def designed(name, train, test, *settings):
    """The design that the command line gives, and what that took."""
    text, usage = _design_file(name, train, test, settings)
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, "design.json")).write_bytes(text)
        return sparserx.Design.load(path), usage


@kept
def measure(name, train, test, error_db=None):
    """One design's figures. The peers are read at the error that it really reached."""
    settings = [] if error_db is None else [f"compression.error_db={error_db}"]
    design, usage = designed(name, train, test, *settings)
    bits, longest, rebuilt = round_trip(design, test)
    reached = waveform_db(test, rebuilt)
    turned = rotated(test, np.random.default_rng(41))
    turned_bits, _, turned_back = round_trip(design, turned)
    others = {codec: float(at[0]) for codec, at in peers(train, test, [reached]).items()}
    figures = {"name": name, "asked": error_db, "reached": reached, "bits": bits}
    figures |= {"longest": longest, "turned": turned_bits, "seconds": usage.processor_seconds}
    figures |= {"turned_db": waveform_db(turned, turned_back), "kind": design.kind}
    whole = library_bits(test, np.array([reached]), whole=True)
    figures["whole"] = {library: float(at[0]) for library, at in whole.items()}
    print(json.dumps(figures := figures | {"peers": others}), flush=True)
    return figures


def leads(figures):
    """The best stock codec's name, and the times fewer bits than it and than the context coder."""
    others, bits = figures["peers"], figures["bits"]
    best = min(others.keys() - {CONTEXT}, key=others.get)
    return best, others[best] / bits, others[CONTEXT] / bits


def row(figures):
    best, stock, context = leads(figures)
    others, asked = figures["peers"], figures["asked"]
    return {
        "Capture": figures["name"],
        "Asked, dB": "nothing" if asked is None else asked,
        "Reached": f"{figures['reached']:.1f}",
        "Bits": f"**{figures['bits']:,.0f}**",
        "Longest": f"{figures['longest']:,}",
        "Best stock codec": f"{others[best]:,.0f}, {best}",
        "Lead": f"{stock:.2f}",
        "Context coder": f"{others[CONTEXT]:,.0f}",
        "Lead over it": f"{context:.2f}",
        "Rotated": f"{figures['turned']:,.0f} at {figures['turned_db']:.1f} dB",
    }


def every_codec(figures):
    bits = {"sparserx": figures["bits"]} | figures["peers"]
    bits |= {f"{library}, whole": at for library, at in figures["whole"].items()}
    where = {"Capture": figures["name"], "Error, dB": f"{figures['reached']:.1f}"}
    fewest = min(bits.values())
    return where | {k: f"**{at:,.0f}**" if at == fewest else f"{at:,.0f}" for k, at in bits.items()}


def draw(results, path):
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    axes = figure.subplots(2, 4).ravel()
    for axis, (name, (coarse, fine)) in zip(axes, ERRORS_DB.items(), strict=False):
        errors = np.linspace(fine - 2, coarse + 2, 9)
        train, test = public.load(name)
        for codec, bits in peers(train, test, errors).items():
            if codec != "SZ3":  # A frame at a time, it lies off the scale.
                axis.plot(bits, errors, linewidth=1, label=codec)
        whole = library_bits(test, errors, whole=True)["SZ3"]
        axis.plot(whole, errors, "--", color="grey", linewidth=1, label="SZ3, on the whole capture")
        ours = [(one["bits"], one["reached"]) for one in results if one["name"] == name]
        axis.plot(*np.transpose(ours), "ko", label="sparserx, coded designs")
        axis.set(title=name, xlabel="bits a frame", ylabel="error, dB", xlim=(0, 3 * max(ours)[0]))
        axis.grid(alpha=0.3)
    axes[-1].axis("off")
    axes[-1].legend(
        *axes[0].get_legend_handles_labels(),
        loc="center",
        frameon=False,
        title="Further left is better",
    )
    figure.savefig(path, dpi=90, metadata={"Software": None})


def report(results):
    draw(results, PAGE.parent / "images" / "error-against-bits.png")
    stock, context = np.transpose([leads(figures)[1:] for figures in results])
    either = np.minimum(stock, [min(one["whole"].values()) / one["bits"] for one in results])
    means = (np.exp(np.log(ratios).mean()) for ratios in (stock, context, either))
    seconds = [figures["seconds"] for figures in results]
    publish(
        "coded",
        f"""
## Bits against conventional codecs

`python -m benchmarks.coded`. Each design is what `sparserx design` gives for a spec that names only
the training traces and the error. *Bits* is the size of the `z.bin` of the test traces, a frame.
The arrays are split by element, and the other captures into runs of traces. The test traces had no
part in a design, but the method was developed on these
[seven captures](measured-data.md#the-public-captures);
[other instruments](#coded-designs-on-other-instruments) were not used for that.

The stock codecs are block floating point, Rice, MDCT with Rice, SZ3 and zfp. The context coder is
an MDCT with an ideal arithmetic coder. Each is tuned on the test traces, pays for no padding, and
is read at the error that our design reached. A *lead* is their bits over ours. *Rotated* turns each
test trace by a random delay, which moves `spad`'s padding into its signal.

![Error against bits a frame for each capture and codec](images/error-against-bits.png)

{table([row(figures) for figures in results])}

The geometric mean of the leads is {next(means):.2f} over the stock codecs, with the worst at
{stock.min():.2f}, and {next(means):.2f} over the context coder, with the worst at
{context.min():.2f}. `design` took {min(seconds):.0f} to {max(seconds):.0f} seconds of processor
time.

Below are every codec's bits a frame, with the fewest in bold. SZ3 and zfp, through `hdf5plugin`,
code one frame at a time as the others do, in their best mode, on up to {MOST_FRAMES} of the traces.
SZ3 then pays for a header and a code table in each frame. *Whole* gives them all the test traces as
one array instead, flat or in two dimensions, whichever is smaller. That lets them use the likeness
of neighbouring traces, but no frame can be sent or decoded alone. With those among the stock
codecs, the mean lead is {next(means):.2f} and the worst {either.min():.2f}.

{table([every_codec(figures) for figures in results])}
""",
    )


if __name__ == "__main__":
    report([measure(n, *public.load(n), error) for n in ERRORS_DB for error in ERRORS_DB[n]])
