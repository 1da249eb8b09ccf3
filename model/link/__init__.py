"""The stages from ADC codes to the bytes on the link, bit-true."""
