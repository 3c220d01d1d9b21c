"""`plumeswarm view`, and the `--view` option of other commands."""

import contextlib
import os
import select
import subprocess
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from plumeswarm.utils.errors import InputError

DEFAULT_PORT = 8080
EXIT_TIMEOUT_S = 5.0
ViewOption = Annotated[bool, typer.Option("--view", help="Watch it live, in a browser.")]


@contextlib.contextmanager
def start_view(domain: int, is_requested: bool) -> Iterator[None]:
    """If `is_requested`, run `plumeswarm view` on `domain` in a child process, during the block.

    A process of its own keeps drawing and the browser from slowing the run.
    """
    if not is_requested:
        yield
        return
    command = [sys.executable, "-P", "-m", "plumeswarm", "view", "--child"]
    environment = os.environ | {"ROS_DOMAIN_ID": str(domain)}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=environment, stdin=pipe, stdout=pipe, text=True, start_new_session=True
    ) as process:
        try:
            assert process.stdout
            if not (address_line := process.stdout.readline()):
                raise InputError(f"--view: the viewer exited with status {process.wait()}")
            print(address_line, end="", file=sys.stderr, flush=True)
            yield
        finally:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=EXIT_TIMEOUT_S)  # closes its stdin
            process.kill()


def _open_browser(url: str) -> None:
    """Open `url` if a person at a graphical desktop started this command."""
    import webbrowser

    has_desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if has_desktop and sys.stderr.isatty():
        webbrowser.open(url)


def view_run(
    namespace: Annotated[str, typer.Option(help="The run's ROS namespace.")] = "",
    port: Annotated[
        int, typer.Option(min=0, max=65000, help="The first port to try; 0 is any free one.")
    ] = DEFAULT_PORT,
    is_child: Annotated[
        bool, typer.Option("--child", hidden=True, help="Exit when stdin closes.")
    ] = False,
) -> None:
    """Watch a simulation, twin, fleet or replay in ROS_DOMAIN_ID live, in a browser."""
    from plumeswarm.ros.environment import read_domain_id, require_ros
    from plumeswarm.ros.launch.spec import make_launch_spec

    require_ros()
    domain, namespace = read_domain_id() or 0, make_launch_spec(namespace, []).namespace

    from plumeswarm.ros.executor import open_graph
    from plumeswarm.ros.nodes.viewer import Viewer

    def has_parent_exited() -> bool:
        return is_child and bool(select.select([sys.stdin], [], [], 0)[0])

    with open_graph(domain) as graph:
        viewer = graph.add_node(Viewer(port, context=graph.context, namespace=namespace))
        print(f"live view of ROS domain {domain}: {viewer.server.url}", flush=True)
        _open_browser(viewer.server.url)
        graph.spin_until(lambda: viewer.failure or has_parent_exited())
    if viewer.failure:
        raise viewer.failure


COMMANDS = {"view": view_run}
