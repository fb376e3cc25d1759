"""What can go wrong, as types. A message says the cause; each interface words the way out."""

from collections.abc import Mapping


class Notice(UserWarning):
    """Something that was assumed or left undone, and that the user should know."""


class UnreadableError(OSError, ValueError):
    """A file is damaged, incomplete, or not what it seems."""


class UnsharedFolderError(ConnectionError):
    """What a worker of a cluster wrote did not arrive."""

    def __str__(self) -> str:
        return f"{super().__str__()} Every worker must see the output's folder under the same path."


class RemediableError(Exception):
    """An error whose way out is spelt differently in Python, on the command line and in a widget.

    `str(error)` is the cause alone. Python's way out is a note, which a traceback shows.
    """

    in_python = ""
    """The way out, which may name the error's attributes as ``{error.base}``."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.add_note(self.in_python.format(error=self))


class OutputExistsError(RemediableError, FileExistsError):
    """An output is in the way, and may be replaced if the user allows it."""

    in_python = "Choose another name, or pass overwrite=True."


class OtherResultsError(OutputExistsError):
    """A batch's folder holds results that were made in another way."""

    in_python = "Choose another folder, or pass overwrite=True."


class TooFewSourcesError(RemediableError, ValueError):
    """There is nothing to fuse a source with."""

    in_python = (
        "Add another image or, if one of these axes holds channels, "
        "say so: read(path, axes='CYX') or Stack(array, axes='CYX')."
    )


class UngroupedFilesError(TooFewSourcesError):
    """Every image of a batch has a single source."""

    in_python = (
        "If an axis holds the channels, pass axes='CYX' or the like. If each channel is a file, "
        "pass a pattern that groups them, such as pattern='{{image}}_{{channel}}'."
    )


class RangesWithSurveyError(RemediableError, ValueError):
    """Both ranges and a survey were given."""

    in_python = "Pass the ranges to survey() instead."


class SurveyBaseError(RemediableError, ValueError):
    """A survey was made with another source as its base."""

    in_python = "Pass base={error.base}."

    def __init__(self, cause: str, base: int = 0) -> None:
        self.base = base
        super().__init__(cause)


def with_way_out(error: BaseException, ways_out: Mapping[type[RemediableError], str]) -> str:
    """The error's cause, and what an interface's table says for its nearest class."""
    for kind in type(error).__mro__:
        if kind in ways_out:
            return f"{error} {ways_out[kind].format(error=error)}"
    return str(error)
