"""`plumeswarm stop`."""

import importlib.util
from typing import Annotated

import typer


def stop(
    release: Annotated[
        bool, typer.Option("--release", help="Release the emergency stop; robots stay disarmed.")
    ] = False,
) -> None:
    """Stop all robots now, and keep them stopped until --release.

    It reaches every bridge that you run on this machine, and any in ROS_DOMAIN_ID.
    """
    from plumeswarm.runtime.stop_latch import StopLatch, describe_state_error

    latch, is_stored = StopLatch(), True
    was_latched = latch.read_state().is_latched
    try:
        latch.write_release() if release else latch.write_stop()
    except OSError as error:
        is_stored = False
        typer.echo(f"plumeswarm: {describe_state_error(error)}", err=True)

    from plumeswarm.ros.bridge_registry import list_bridges
    from plumeswarm.ros.emergency_stop import call_all_services, wait_for_local_bridges
    from plumeswarm.ros.environment import read_domain_id, require_ros

    service, verb = ("swarm/release", "Released") if release else ("swarm/estop", "Stopped")
    successes: dict[tuple[int, str], bool] = {}

    def report_bridge(domain: int, name: str, success: bool) -> None:
        if successes.get((domain, name)) != success:
            successes[domain, name] = success
            print(f"{verb if success else 'NO ANSWER from'} {name} in domain {domain}", flush=True)

    bridges = wait_for_local_bridges(not release) if is_stored else list_bridges()
    for bridge in bridges if is_stored else ():
        name = f"{bridge.namespace.rstrip('/')}/{service}"
        report_bridge(bridge.domain, name, bridge.estopped != release)
    domains = set() if is_stored else {bridge.domain for bridge in bridges}
    if (domain := read_domain_id()) is not None or not bridges:
        domains.add(domain or 0)
    if domains and importlib.util.find_spec("rclpy"):
        require_ros()
        for domain in sorted(domains):
            # A second release could cancel a stop that was requested after the first.
            skipped = [
                name for (d, name), ok in successes.items() if release and ok and d == domain
            ]
            for name, success in call_all_services(service, domain, skipped).items():
                report_bridge(domain, name, success)
    if release and is_stored and was_latched and not successes:
        print("Released the emergency stop; no bridge is running")
    elif not successes:
        suffix = "; the emergency stop is latched until --release" * (is_stored and not release)
        typer.echo(f"plumeswarm: found no bridge{suffix}", err=True)
        raise typer.Exit(1)
    elif not (is_stored and all(successes.values())):
        raise typer.Exit(1)


COMMANDS = {"stop": stop}
