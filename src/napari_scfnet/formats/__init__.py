"""Reading and writing: one module per format, each a reader, a writer or both."""
