"""What can go wrong, as types. A message says the cause; each interface words the way out."""


class Notice(UserWarning):
    """Something that was assumed or left undone, and that the user should know."""


class UnreadableError(OSError, ValueError):
    """A file is damaged, incomplete, or not what it seems."""


class OutputExistsError(FileExistsError):
    """An output is in the way, and may be replaced if the user allows it."""
