"""The entry point of `plumeswarm` and `python -m plumeswarm`."""

import contextlib
import sys


def main() -> None:
    """Run a command. `stop` latches first, since loading the CLI is slow on a busy machine."""
    if sys.argv[1:] == ["stop"]:
        from plumeswarm.runtime.stop_latch import StopLatch

        with contextlib.suppress(OSError):  # the command tries again, and reports the error
            StopLatch().write_stop()

    from plumeswarm.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
