"""Controllers in child processes, where a hung strategy cannot block the nodes that stop motors.

A child reads its spec from standard input, and writes only its error to standard output.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence

from plumeswarm.ros.executable import spin_process
from plumeswarm.ros.launch.spec import LaunchSpec
from plumeswarm.ros.shutdown import LAUNCHER_VARIABLE
from plumeswarm.utils.errors import InputError, StrategyError

TERMINATE_TIMEOUT_S = 2.0
"""How long the children get to exit after SIGTERM, before they are killed."""


class ChildProcess:
    """The nodes of `spec`, in a process of their own."""

    def __init__(self, spec: LaunchSpec, domain: int) -> None:
        self._robots = ", ".join(str(i) for process in spec.processes for i in process.robots)
        self._failure: InputError | None = None
        environment = {LAUNCHER_VARIABLE: str(os.getpid()), "PYTHONPATH": os.pathsep.join(sys.path)}
        with tempfile.TemporaryFile() as spec_file:
            pickle.dump((spec, domain), spec_file)
            spec_file.seek(0)
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=spec_file,
                stdout=subprocess.PIPE,
                env=os.environ | environment,
                start_new_session=True,  # the terminal's signals go to the parent alone
                text=True,
            )

    @property
    def failure(self) -> InputError | None:
        """Why the process has exited; None while it runs."""
        if self._failure is None and (status := self.process.poll()) is not None:
            assert self.process.stdout
            message = self.process.stdout.read()
            if not message:  # the child has logged nothing either
                message = f"the controller of robot {self._robots} exited with status {status}"
                print(f"plumeswarm: {message}", file=sys.stderr)
            self._failure = StrategyError(message)
        return self._failure


@contextlib.contextmanager
def start_children(specs: Sequence[LaunchSpec], domain: int) -> Iterator[list[ChildProcess]]:
    """Yield a running process for each spec, and end them all afterwards."""
    children: list[ChildProcess] = []
    try:
        children.extend(ChildProcess(spec, domain) for spec in specs)
        yield children
    finally:
        deadline = time.monotonic() + TERMINATE_TIMEOUT_S
        with contextlib.ExitStack() as stack:
            for child in children:
                stack.enter_context(child.process)
                stack.callback(child.process.kill)
                child.process.terminate()
            for child in children:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.process.wait(max(0.0, deadline - time.monotonic()))


def run_child() -> int:
    """Run the spec on standard input, and return the exit status."""
    spec, domain = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as error_pipe:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a strategy may print
        sys.stdout = sys.stderr
        try:
            spin_process(lambda graph: graph.start_spec(spec), domain)
        except InputError as error:
            error_pipe.write(str(error)[:4000])
            return 2
    return 0


if __name__ == "__main__":
    raise SystemExit(run_child())
