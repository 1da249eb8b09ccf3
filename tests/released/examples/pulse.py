import numpy as np
from sparserx.model.cases import CASES
from sparserx.model.learning.pulse import SignalOptions, learn_signal

frames, _ = CASES["ultrasound"].signal().draw(100, np.random.default_rng(0))
learned = learn_signal(np.rint(frames), SignalOptions())  # offset-free ADC codes
assert learned.signal.prior.echoes == 6 and not learned.measured
