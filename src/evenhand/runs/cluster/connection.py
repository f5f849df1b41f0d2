"""Joining the user's Ray cluster, or starting a private one that contacts nobody."""

import contextlib
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import ray
from ray._private import node, ray_constants

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import shortened

_PRIVATE = "local"
_SECONDS_TO_CONNECT = 5.0
_MOST_MISSES = 3
_OBJECT_STORE_BYTES = 2**30
"""Only pictures in flight pass through it. Ray would set aside a third of the memory."""

_lock = threading.Lock()
_users = 0


@contextlib.contextmanager
def connected() -> Iterator[None]:
    """The last run to leave ends the connection, unless the user made it."""
    global _users
    with _lock:
        is_ours = _users > 0 or not ray.is_initialized()
        if is_ours and not _users:
            _connect(os.environ.get("RAY_ADDRESS") or _PRIVATE)
        _users += is_ours
    try:
        yield
    finally:
        with _lock:
            _users -= is_ours
            if is_ours and not _users:
                ray.shutdown()


def watch_head(stopped: threading.Event) -> str | None:
    """Returns None once stopped, or why the cluster's head has gone.

    After a minute without its head, Ray ends this process with status 1, a gate's "fail".
    """
    address = ray.get_runtime_context().gcs_address
    if _why_unreachable(address):
        return None  # A client of "ray://" is not shown the head, and doesn't die with it.
    misses = 0
    while not stopped.wait(_SECONDS_TO_CONNECT):
        cause = _why_unreachable(address)
        misses = misses + 1 if cause else 0
        if misses >= _MOST_MISSES:
            return f"The head of the Ray cluster, {address}, no longer answers ({cause})."
    return None


def _why_unreachable(address: str) -> str | None:
    """None if something listens there. Ray itself would go on trying for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.hostname and parts.port:
            socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_CONNECT).close()
    except OSError as error:
        return error.strerror or str(error)
    except ValueError as error:
        raise InputError(f'RAY_ADDRESS is "{address}": {error}. Write it as HOST:PORT.') from None
    return None


def _connect(address: str) -> None:
    cause = _why_unreachable(address)
    try:
        if cause is None:
            _init(address)
            return
    except Exception as error:  # Ray raises plain ones, among many kinds.
        ray.shutdown()
        cause = shortened(str(error), 300)
    if address == _PRIVATE:
        raise UnfinishedError(f"Ray can't be started on this machine ({cause}).")
    raise UnfinishedError(
        f'The Ray cluster at RAY_ADDRESS, "{address}", can\'t be reached ({cause}). '
        "Check the address, or unset it to use this machine alone."
    )


def _init(address: str) -> None:
    options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    if address == _PRIVATE:
        # On finding a TPU, which we can't use, Ray would ask a cloud's metadata server about it.
        options |= {"include_dashboard": False, "resources": {"TPU": 0}}
        options |= {"object_store_memory": _OBJECT_STORE_BYTES}
        # Ray lowers its workers' priority, so any other busy program would starve the run.
        options |= {"_system_config": {"worker_niceness": 0}}
    with _keeping_private(), _own_sigterm():
        ray.init(address, **options)


@contextlib.contextmanager
def _keeping_private() -> Iterator[None]:
    """A cluster that is started in here listens on loopback, and contacts no other host.

    Should Ray rename what is patched, this raises, and nothing starts.
    """
    with (
        _switched_off("RAY_USAGE_STATS_ENABLED"),
        # With this on, Ray listens on every interface, and finds its address by way of 8.8.8.8.
        # The variable is for Ray's processes: this one read it on import.
        _switched_off(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage reports off, this process asks three clouds' metadata
        # servers where it runs. No setting prevents that, and nothing here needs it.
        mock.patch.object(node.Node, "start_api_server"),
    ):
        yield


@contextlib.contextmanager
def _switched_off(variable: str) -> Iterator[None]:
    before, os.environ[variable] = os.environ.get(variable), "0"
    try:
        yield
    finally:
        del os.environ[variable]
        os.environ.update({} if before is None else {variable: before})


@contextlib.contextmanager
def _own_sigterm() -> Iterator[None]:
    """Ray's handler would turn the signal into an exit status of its own, and never go away."""
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if before is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, before)
