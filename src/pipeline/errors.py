"""These errors are written for users, so the command and the workflow show no traceback."""

from numbers import Integral, Real


class IsingError(Exception):
    """This is the base class of every error whose message is written for the user."""


class InputError(IsingError, ValueError):
    """A file, a setting or an argument cannot be used. This error is also a ValueError.

    >>> from pipeline import GraphFamily
    >>> GraphFamily(family="regular", degree=3).build(5)
    Traceback (most recent call last):
    pipeline.errors.InputError: an odd degree needs an even N; got N = 5
    """


class ConvergenceError(IsingError, RuntimeError):
    """A sampler, solver or theory did not converge, so there is no result to give.

    >>> from pipeline import GraphFamily
    >>> GraphFamily(family="grid", coupling=2).build(25).sample(10, method="heat_bath")
    Traceback (most recent call last):
    pipeline.errors.ConvergenceError: no sampler converged to this model's equilibrium ...
    """


class DataWarning(UserWarning):
    """Something about the data limits how far the network can be trusted.

    A fit keeps the same messages in `cautions_`, so a script that reads those can silence it.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", DataWarning)
    """


def require(condition: object, message: str) -> None:
    """Raise an InputError with this message unless the condition holds."""
    if not condition:
        raise InputError(message)


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    require(value in choices, f"{name} must be one of {', '.join(choices)}; got {value!r}")


def require_positive(name: str, value: object) -> None:
    valid = isinstance(value, Real) and 0 < float(value) < float("inf")
    require(valid, f"{name} must be a positive number; got {value!r}")


def require_count(name: str, value: object, least: int = 1) -> None:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    valid = whole and isinstance(value, Real) and not value < least
    require(valid, f"{name} must be a whole number of at least {least}; got {value!r}")
