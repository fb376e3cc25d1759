"""From sources to a fused image: survey, windows, methods, colour and devices."""
