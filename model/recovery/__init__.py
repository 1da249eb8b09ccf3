"""Floating-point decoders that turn compressed frames back into echoes."""
