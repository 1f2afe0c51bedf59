"""The one error that means "your input, not our bug"."""


class InputError(ValueError):
    """Data, a file or a setting cannot be used; the message names the cause.

    Examples
    --------
    >>> import tefd_bayes as tb
    >>> issubclass(tb.InputError, ValueError)
    True
    """
