"""One request to S3: its client, its retries, and errors that never quote a credential."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import boto3
import botocore.session
import tenacity
from botocore import exceptions
from botocore.config import Config
from urllib3.exceptions import HTTPError

from forgery_ray.storage.base import Conflict, StorageError

T = TypeVar("T")

MAX_CONNECTIONS = 256
LONGEST_PAUSE = 5
DENIALS = 3  # Under load, S3 sometimes denies a request that it allows.
PASSING_CODES = ("RequestTimeout", "ConditionalRequestConflict", "IncompleteBody", "BadDigest")
BROKEN_TRANSFER = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.FlexibleChecksumError,
    HTTPError,
    OSError,
)

_client_lock = threading.Lock()


class PassingError(StorageError):
    """A fault that the next attempt may not meet."""


def request(uri: str, seconds: float, send: Callable[[Any, str, str], T]) -> T:
    """`send(client, bucket, key)`, tried again with growing pauses until `seconds` have passed."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")  # Not as a URL: a key may hold # ? % or //.

    def may_pass(state: tenacity.RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        is_denial = isinstance(error, StorageError) and error.code == "access_denied"
        return isinstance(error, PassingError) and not (is_denial and state.attempt_number >= DENIALS)

    return tenacity.Retrying(
        retry=may_pass,
        wait=tenacity.wait_random_exponential(0.1, min(LONGEST_PAUSE, seconds / 6)),
        stop=tenacity.stop_before_delay(seconds),
        reraise=True,
    )(_attempt, uri, lambda: send(_client(seconds), bucket, key))


def _attempt(uri: str, send: Callable[[], T]) -> T:
    # Only a fault's name is repeated: its text can quote an access key, a token or an endpoint's password.
    try:
        return send()
    except exceptions.ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        raise _refusal(uri, status, error.response.get("Error", {}).get("Code", status)) from None
    except exceptions.NoCredentialsError:
        raise StorageError("access_denied", f"No AWS credentials were found for {uri}.") from None
    except exceptions.ParamValidationError:
        raise StorageError("not_found", "The s3:// address has no valid bucket and key.") from None
    except (*BROKEN_TRANSFER, exceptions.BotoCoreError) as error:
        kind = PassingError if isinstance(error, BROKEN_TRANSFER) else StorageError
        raise kind("storage_error", f"{uri} could not be reached ({type(error).__name__}).") from None


def _refusal(uri: str, status: int, code: str) -> StorageError:
    if status == 404:
        return StorageError("not_found", f"{uri} does not exist ({code}).")
    if status == 412:
        return Conflict.over(uri)
    if status in (401, 403):
        return PassingError("access_denied", f"Access to {uri} was denied ({code}).")
    is_passing = status in (408, 429) or (status >= 500 and status != 501) or code in PASSING_CODES
    kind = PassingError if is_passing else StorageError
    return kind("storage_error", f"The store answered {code} for {uri}.")


def _client(seconds: float) -> Any:
    variables = frozenset((name, os.environ.get(name)) for name in os.environ if name.startswith("AWS_"))
    with _client_lock:
        return _new_client(variables, seconds)


@functools.lru_cache(maxsize=4)
def _new_client(aws_variables: frozenset[tuple[str, str | None]], seconds: float) -> Any:
    """Cached on the variables, so that a program which changes them gets a new client."""
    config = Config(
        max_pool_connections=MAX_CONNECTIONS,
        retries={"total_max_attempts": 1},
        connect_timeout=seconds / 3,  # A stalled attempt leaves time for two more.
        read_timeout=seconds / 3,
    )
    session = botocore.session.get_session()
    # Parsing the dates that nothing here reads is most of a listing's cost.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
    try:
        return boto3.Session(botocore_session=session).client("s3", config=config)
    except (ValueError, exceptions.BotoCoreError) as error:
        subject = "the endpoint or region" if isinstance(error, ValueError) else type(error).__name__
        raise StorageError("storage_error", f"The AWS settings are wrong ({subject}).") from None
