import numpy as np

import sparserx

design = sparserx.design("sharp")
design.save("design.json")

comparison = sparserx.compare(design, frames=200)
assert comparison["core"].succeeds
print(comparison["core"].pooled_db, comparison["float"].pooled_db)

design = sparserx.Design.load("design.json")
echoes = np.zeros(100)
echoes[[12, 40]] = 20_000, 9_000
trace = np.convolve(design.signal.pulse, echoes).round().astype(np.int16)

words = sparserx.compress(design, trace[np.newaxis])
recovered = sparserx.recover(design, words, decoder="core")
assert np.allclose(recovered.echoes[0], echoes, atol=20)
assert np.allclose(recovered.waveform[0], trace, atol=20)
assert not recovered.flags[0] & sparserx.Status.NOT_CONVERGED

np.save("traces.npy", np.tile(trace, (1000, 1)))
sparserx.compress_file(design, "traces.npy", "z.npy")
assert sparserx.recover_file(design, "z.npy", "echoes.csv").frames == 1000

export = sparserx.verilog(design, "rtl", block="front-end")
checked = sparserx.cosim("rtl", frames=200)
assert checked.failure is None
sparserx.report(comparison, "report.html", export=export, cosim=checked)

spec = sparserx.load_spec("smooth", {"compression.outputs": 23}).override(["core.form=Q"])
assert (spec.compression.outputs, spec.core.form) == (23, "Q")
