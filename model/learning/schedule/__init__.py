"""Trains the SL0 core's schedule, and quantises it."""
