"""The host decoder's compiled search for a few echoes."""
