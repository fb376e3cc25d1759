"""Errors in the widgets' words."""

import traceback


def describe_error(error: Exception) -> str:
    """The text for the status line. An error that no input explains is also printed in full."""
    if isinstance(error, MemoryError) or "allocate memory" in str(error):
        return (
            "There is not enough memory. Choose a smaller tile under Advanced, or write to a file."
        )
    if isinstance(error, ValueError | OSError):
        return str(error)
    traceback.print_exception(error)
    return f"That failed unexpectedly ({type(error).__name__}: {error})."
