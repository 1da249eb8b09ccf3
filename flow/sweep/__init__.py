"""Choosing a design: sweeps over spec keys, and the search for the shortest words."""
