"""Integer arithmetic: quantisation and the bit-true models of the hardware."""
