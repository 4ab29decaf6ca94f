"""The errors that callers tell apart."""


class InputError(ValueError):
    """Says in one line what is wrong, where, and what to do."""


class Diverged(ArithmeticError):
    """A loss or an output is no longer finite."""
