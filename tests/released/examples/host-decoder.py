import numpy as np
from sparserx import Design
from sparserx.model.recovery.host import HostDecoder

decoder = HostDecoder(Design.load("design.json").problem, threads=4)
echoes, converged = decoder.solve(np.load("z.npy"))
