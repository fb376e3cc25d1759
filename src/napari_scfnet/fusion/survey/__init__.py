"""The pass that measures the sources before any fusing."""
