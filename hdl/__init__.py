"""Amaranth components. They take integers from a Design and touch no file."""
