"""LS-MBD (Tolooshams, Mulleti, Ba and Eldar, ICASSP 2021) and its baselines.

`settings` and `fista` import no torch, so decoding does not wait for it.
"""
