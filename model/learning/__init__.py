"""Learning the pulse, the compression filter and the SL0 schedule."""
