"""The failures that reach a user as one sentence."""

from collections.abc import Iterator
from contextlib import contextmanager


class ForgeryRayError(Exception):
    exit_status = 1


class UsageError(ForgeryRayError):
    """A wrong call or unusable input."""

    exit_status = 2


class JobFailed(ForgeryRayError):
    """The job started and could not finish."""


class ItemError(ForgeryRayError):
    """One file could not be used. `code` is stable, and is what an error row holds."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


@contextmanager
def refused(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # timm, torch, diffusers and the hub each have their own.
        raise UsageError(f"{what}: {root_cause(error)}") from error


def root_cause(error: BaseException) -> str:
    """The innermost reason on one line, without the tracebacks that Ray wraps around it."""
    while inner := getattr(error, "cause", None) or error.__cause__:
        error = inner
    lines = str(error).strip().splitlines()
    return lines[-1] if lines else type(error).__name__
