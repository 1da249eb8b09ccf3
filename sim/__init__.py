"""cocotb benches that check emitted Verilog against the bit-true model."""
