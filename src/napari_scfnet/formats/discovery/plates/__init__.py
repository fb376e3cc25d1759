"""The index files in which instruments describe their plates."""
