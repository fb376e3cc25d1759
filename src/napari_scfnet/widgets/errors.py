"""Errors in the widgets' words."""

import traceback

from napari_scfnet.core import errors

WAYS_OUT: dict[type[errors.RemediableError], str] = {
    errors.OutputExistsError: "Choose another name, or run again and agree to replace it.",
    errors.TooFewSourcesError: (
        "Tick another source or, if one layer holds the channels, set Channel axis under Advanced."
    ),
    errors.UngroupedFilesError: (
        "Choose a folder of multichannel images, or of files named like A01_w1.tif and A01_w2.tif."
    ),
}


def describe_error(error: Exception) -> str:
    """The text for the status line. An error that no input explains is also printed in full."""
    if isinstance(error, MemoryError) or "allocate memory" in str(error):
        return (
            "There is not enough memory. Choose a smaller tile under Advanced, or write to a file."
        )
    if isinstance(error, ValueError | OSError):
        return errors.with_way_out(error, WAYS_OUT)
    traceback.print_exception(error)
    return f"That failed unexpectedly ({type(error).__name__}: {error})."
