"""Finds echoes, times them and scores them."""
