"""The live view's web server: viser, restricted to this machine's browser and to its own page."""

import contextlib
import io
import re
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from unittest import mock

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")


def is_same_origin(request: Request) -> bool:
    """Return whether `request` addresses loopback by name, and comes from no other site's page.

    The Host check defeats DNS rebinding. Browsers send Origin with every WebSocket request.
    """
    hosts, origins = (request.headers.get_all(name) for name in ("Host", "Origin"))
    is_loopback = len(hosts) == 1 and bool(LOOPBACK_HOST_PATTERN.fullmatch(hosts[0]))
    return is_loopback and origins in ([], [f"http://{hosts[0]}"])


class ViewServer(viser.ViserServer):
    """Listens on 127.0.0.1, at the first free port from `port` up; any free one if that is 0."""

    def __init__(self, port: int) -> None:
        serve = websockets.asyncio.server.serve

        def serve_same_origin(
            *arguments: Any, process_request: Callable[..., Response | None], **options: Any
        ) -> Any:
            def filter_request(connection: ServerConnection, request: Request) -> Response | None:
                if is_same_origin(request):
                    return process_request(connection, request)
                return connection.respond(HTTPStatus.FORBIDDEN, "Host or Origin is not allowed\n")

            return serve(*arguments, process_request=filter_request, **options)

        # viser has no hook for requests, and prints a banner even when it is not verbose.
        with (
            mock.patch.object(websockets.asyncio.server, "serve", wraps=serve_same_origin) as spy,
            contextlib.redirect_stdout(io.StringIO()),
        ):
            super().__init__("127.0.0.1", port, "plumeswarm", verbose=False)
        spy.assert_called()  # never serve unfiltered
        self.gui.configure_theme(show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()

    @property
    def url(self) -> str:
        """The page's address."""
        return f"http://127.0.0.1:{self.get_port()}"

    def request_share_url(self, verbose: bool = True) -> None:
        """Ignore the request, which would open a public tunnel to this server."""
