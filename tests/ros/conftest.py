import importlib.util
import os

import pytest

from plumeswarm.ros.environment import reserve_free_domain

if importlib.util.find_spec("rclpy") is None:
    if os.environ.get("CI"):
        raise pytest.UsageError("rclpy is missing, and CI must run tests/ros")

    class SkippedModule(pytest.Module):
        """A test module that is reported as skipped without being imported."""

        def collect(self):
            pytest.skip("rclpy is not installed")

    def pytest_pycollect_makemodule(module_path, parent):
        return SkippedModule.from_parent(parent, path=module_path)


@pytest.fixture
def graph():
    """An empty graph of real nodes, in a domain of its own."""
    from plumeswarm.ros.executor import open_graph

    with open_graph(reserve_free_domain()) as graph:
        yield graph


@pytest.fixture
def probe(graph):
    """A user's own node on that graph."""
    from rclpy.node import Node

    return graph.add_node(Node("probe", context=graph.context))
