"""Every way of turning a design's words back into echoes."""
