"""Confirmation of a stop or release: from local bridges by file, and from others by ROS service."""

import time
from collections.abc import Collection
from typing import Any

from plumeswarm.ros.bridge_registry import BridgeRecord, list_bridges

DISCOVERY_WAIT_S = 1.0
"""How long to wait for further bridges after each one that is discovered."""
RESPONSE_TIMEOUT_S = 5.0
RETRY_PERIOD_S = 0.5
POLL_PERIOD_S = 0.01


def wait_for_local_bridges(estopped: bool) -> list[BridgeRecord]:
    """Return the registered bridges once each one reports `estopped`, or after the timeout."""
    deadline = time.monotonic() + RESPONSE_TIMEOUT_S
    while True:
        bridges = list_bridges()
        if all(bridge.estopped == estopped for bridge in bridges) or time.monotonic() > deadline:
            return bridges
        time.sleep(POLL_PERIOD_S)


def call_all_services(service: str, domain: int, skipped: Collection[str]) -> dict[str, bool]:
    """Call the Trigger `service` in every namespace of `domain`, and return each one's success.

    A service whose full name is in `skipped` is not called, and counts as successful.
    """
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from std_srvs.srv import Trigger

    context = rclpy.Context()
    rclpy.init(args=[], context=context, domain_id=domain)
    node, executor = (
        rclpy.create_node("stop", context=context),
        SingleThreadedExecutor(context=context),
    )
    executor.add_node(node)
    clients: dict[str, Any] = {}
    futures: dict[str, list[Any]] = {}
    successes: dict[str, bool] = {}
    discovery_time = retry_time = time.monotonic()
    try:
        while (now := time.monotonic()) < discovery_time + RESPONSE_TIMEOUT_S:
            for name, _ in node.get_service_names_and_types():
                if name.endswith(f"/{service}") and name not in clients:
                    clients[name], futures[name] = node.create_client(Trigger, name), []
                    discovery_time = now
            successes = {
                name: name in skipped
                or any(future.done() and future.result().success for future in calls)
                for name, calls in futures.items()
            }
            if successes and all(successes.values()) and now > discovery_time + DISCOVERY_WAIT_S:
                break
            for name, client in clients.items():  # a request sent during discovery can be lost
                is_due = not futures[name] or now > retry_time
                if is_due and not successes[name] and client.service_is_ready():
                    futures[name].append(client.call_async(Trigger.Request()))
                    retry_time = now + RETRY_PERIOD_S
            executor.spin_once(timeout_sec=POLL_PERIOD_S)
    finally:
        executor.shutdown()
        node.destroy_node()
        context.shutdown()
    return successes
