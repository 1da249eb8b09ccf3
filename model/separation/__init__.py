"""Recovering N sparse sources from M antennas. Mixtures are (samples, antennas)."""
