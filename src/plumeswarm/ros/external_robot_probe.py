"""Prints the problems of a fleet's external robots as JSON. `doctor` runs it in a subprocess."""

import json
import sys
import time

from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.ros.executor import open_graph
from plumeswarm.ros.external_robot_client import ExternalRobotClient
from plumeswarm.ros.nodes.base import SwarmNode
from plumeswarm.utils.errors import InputError

LISTEN_TIMEOUT_S = 6.0
POLL_PERIOD_S = 0.1


def find_problems(fleet_path: str, domain: int) -> dict[int, list[str]]:
    """Return each external robot's problems, after listening until none is left or a timeout."""
    fleet = load_fleet(fleet_path)
    with open_graph(domain) as graph:
        node = graph.add_node(SwarmNode("doctor", context=graph.context))
        clients = {
            index: ExternalRobotClient(node, fleet, index, needs_air=bool(robot.topics.gas))
            for index, robot in enumerate(fleet.robots)
            if robot.topics
        }
        type_errors: dict[int, list[str]] = {index: [] for index in clients}
        problems: dict[int, list[str]] = {}

        def poll_clients() -> None:
            for index, client in clients.items():
                try:
                    client.discover_topics()
                except InputError as error:
                    type_errors[index].append(str(error))
                problems[index] = type_errors[index] or list(client.list_problems())

        poll_clients()
        node.create_guarded_timer(POLL_PERIOD_S, poll_clients)
        deadline = time.monotonic() + LISTEN_TIMEOUT_S
        graph.spin_until(
            lambda: node.failure or not any(problems.values()) or time.monotonic() > deadline
        )
        if node.failure:
            return {index: [str(node.failure)] for index in clients}
    return problems


if __name__ == "__main__":
    print(json.dumps(find_problems(sys.argv[1], int(sys.argv[2]))))
