"""Errors that are shown to the user as a message, without a traceback."""


class UserError(Exception):
    """The tool cannot go on. `hint` is the next step; `details` is other programs' output."""

    exit_status = 1

    def __init__(self, message: str, hint: str = "", details: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.details = details


class UsageError(UserError):
    """The command line is wrong or incomplete."""

    exit_status = 2
