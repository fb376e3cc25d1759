"""Self-supervised training: patches, loss and trainer."""
