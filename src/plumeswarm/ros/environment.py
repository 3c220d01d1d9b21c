"""The environment that DDS starts with: discovery range and domain. This does not import ROS."""

import contextlib
import importlib.util
import os
import random
import socket
import sys
from collections.abc import Iterator

from plumeswarm.utils.errors import InputError

DOMAINS = range(1, 102)
"""The domains whose ports lie below Linux's ephemeral range."""
MAX_DOMAIN_ID = 232
PORTS_PER_DOMAIN = 250
DISCOVERY_PORT = 7410
RESERVATION_PORT = 7409
"""Both are domain 0's. DDS does not use the second, which lies below every participant's."""
LATEST_WHEEL_PYTHON = (3, 14)

_reservation = contextlib.ExitStack()


class RosEnvironmentError(InputError):
    """ROS 2 is not installed for this Python, or no valid domain is available."""


def get_discovery_range() -> str:
    """Return the DDS discovery range. Sourcing ROS sets the standard variable, so it is ignored."""
    return os.environ.get("PLUMESWARM_DISCOVERY_RANGE", "LOCALHOST")


def require_ros() -> None:
    """Raise unless rclpy is importable, and limit discovery to this machine by default."""
    if importlib.util.find_spec("rclpy") is None:
        version, latest = (
            ".".join(map(str, v[:2])) for v in (sys.version_info, LATEST_WHEEL_PYTHON)
        )
        remedy = "pip install 'plumeswarm[ros]'"
        if sys.version_info[:2] > LATEST_WHEEL_PYTHON:
            remedy = f"use Python {latest}, the latest with rclpy wheels, and {remedy}"
        raise RosEnvironmentError(
            f"ROS 2 is missing for Python {version}: {remedy}; "
            "or source Jazzy (Python 3.12) or Lyrical (Python 3.14)"
        )
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = get_discovery_range()


@contextlib.contextmanager
def _bind_port(domain: int, port: int) -> Iterator[None]:
    with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
        udp_socket.bind(("127.0.0.1", port + PORTS_PER_DOMAIN * domain))
        yield


def reserve_free_domain() -> int:
    """Return a domain whose first discovery ports no participant on this machine has bound.

    DDS binds those much later, so this process binds the domain's `RESERVATION_PORT` until it
    exits or calls this again. A run that starts meanwhile then picks another domain.
    """
    _reservation.close()
    for domain in random.sample(DOMAINS, len(DOMAINS)):
        try:
            _reservation.enter_context(_bind_port(domain, RESERVATION_PORT))
            for participant in range(4):
                with _bind_port(domain, DISCOVERY_PORT + 2 * participant):
                    pass
        except OSError:
            _reservation.close()
        else:
            return domain
    raise RosEnvironmentError(
        f"ROS_DOMAIN_ID: is not set, and domains 1 to {DOMAINS[-1]} are in use"
    )


def read_domain_id() -> int | None:
    """Return `ROS_DOMAIN_ID`, or None if it is unset or empty."""
    text = os.environ.get("ROS_DOMAIN_ID", "")
    if text and not (text.isdecimal() and int(text) <= MAX_DOMAIN_ID):
        raise RosEnvironmentError(f"ROS_DOMAIN_ID: must be from 0 to {MAX_DOMAIN_ID}, got '{text}'")
    return int(text) if text else None


def choose_domain() -> int:
    """Return `ROS_DOMAIN_ID` if it is set, or else reserve a free domain."""
    domain = read_domain_id()
    return reserve_free_domain() if domain is None else domain
