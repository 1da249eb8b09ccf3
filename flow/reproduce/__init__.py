"""The papers' experiments, each a `run` function that returns a `Reproduction`."""
