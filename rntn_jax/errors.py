"""Errors that the user can fix. Commands print them as one message, without a traceback."""


class RntnError(Exception):
    """The base class of every error whose message is addressed to the user.

    A message names an argument or setting in backticks, which a command replaces with its flag.
    """


class InputError(RntnError, ValueError):
    """An invalid file, text, label or setting."""

    @classmethod
    def from_location(cls, source: object, line_number: int, cause: str) -> "InputError":
        """Create an error whose message starts with a location in the input.

        Args:
            source: The path or name of the input.
            line_number: The line of the error, counted from 1.
            cause: A description of the error.

        Returns:
            An error with the message "SOURCE, line LINE_NUMBER: CAUSE".
        """
        return cls(f"{source}, line {line_number}: {cause}")


class LabelError(InputError):
    """An invalid label.

    Attributes:
        index: The index of the label or its tree, which a command converts to a line number.
        cause: A description of the error, without the location.
    """

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(index, cause)
        self.index, self.cause = index, cause

    def __str__(self) -> str:
        return f"Label {self.index}: {self.cause}"


class DivergedError(RntnError, ArithmeticError):
    """The loss or the parameters became NaN or infinite during training."""
