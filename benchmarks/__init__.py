"""Long measurements, which write the benchmarks page."""
