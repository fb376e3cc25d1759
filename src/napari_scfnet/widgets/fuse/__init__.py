"""The Fuse widget."""
