"""Signals, learning, recovery, quantisation, the Design and its bit-true model."""
