"""Headless Chromium that reaches only loopback, controlled over a pipe by the DevTools protocol."""

import base64
import contextlib
import json
import shutil
import subprocess
import threading

FLAGS = """--headless --no-sandbox --disable-gpu --enable-unsafe-swiftshader
    --disable-quic --no-first-run
    --disable-background-networking --disable-component-update --disable-sync
    --disable-dev-shm-usage --hide-scrollbars --remote-debugging-pipe"""
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
TIMEOUT_S = 600


class Browser:
    def __init__(self, process):
        self._process, self._buffer, self._request_id, self._session = process, b"", 0, {}
        self.events = []
        target = self.call_method("Target.createTarget", url="about:blank")
        self._session = self.call_method("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call_method(f"{domain}.enable")

    def _receive_event(self):
        while b"\0" not in self._buffer:
            chunk = self._process.stdout.read1()
            assert chunk, "Chromium closed its pipe"
            self._buffer += chunk
        text, _, self._buffer = self._buffer.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]

    def call_method(self, method, **params):
        self._request_id += 1
        request = {"id": self._request_id, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive_event()).get("id") != self._request_id:
            pass
        return reply["result"]

    def _get_events(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, page, width=1366, height=768):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call_method("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        self.call_method(
            "Page.navigate", url=page if isinstance(page, str) else page.absolute().as_uri()
        )
        while not self._get_events("Page.loadEventFired"):
            self._receive_event()

    def evaluate_script(self, script):
        """Return the value of the JavaScript expression `script`."""
        response = self.call_method(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in response, response
        return response["result"].get("value")

    def click_element(self, selector, x_fraction=0.5, y_fraction=0.5):
        """Click at `x_fraction` of an element's width and `y_fraction` of its height."""
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate_script(f"{element}.scrollIntoView({{block: 'center'}})")
        box = self.evaluate_script(f"{element}.getBoundingClientRect().toJSON()")
        position = {
            "x": box["x"] + x_fraction * box["width"],
            "y": box["y"] + y_fraction * box["height"],
        }
        for event_type, buttons in ("mousePressed", 1), ("mouseReleased", 0):
            self.call_method(
                "Input.dispatchMouseEvent",
                type=event_type,
                button="left",
                buttons=buttons,
                clickCount=1,
                **position,
            )

    def press_key(self, selector, key):
        """Focus an element, and press the named key."""
        self.evaluate_script(f"document.querySelector({json.dumps(selector)}).focus()")
        for event_type in "keyDown", "keyUp":
            self.call_method("Input.dispatchKeyEvent", type=event_type, key=key)

    def touch_element(self, selector, swipe_px):
        """Touch the middle of an element, move `swipe_px` upwards, and release."""
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate_script(f"{element}.scrollIntoView({{block: 'center'}})")
        box = self.evaluate_script(f"{element}.getBoundingClientRect().toJSON()")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        moves = [("touchMove", [{"x": x, "y": y - dy}]) for dy in range(20, swipe_px + 1, 20)]
        for event_type, points in [("touchStart", [{"x": x, "y": y}]), *moves, ("touchEnd", [])]:
            self.call_method("Input.dispatchTouchEvent", type=event_type, touchPoints=points)

    def wait_until(self, condition):
        """Return once the JavaScript expression `condition` is true."""
        self.evaluate_script(f"new Promise(done => setInterval(() => ({condition}) && done(), 20))")

    def go_back(self):
        """Load the previous page of the history."""
        history = self.call_method("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] - 1]
        self.events.clear()
        self.call_method("Page.navigateToHistoryEntry", entryId=entry["id"])
        while not self._get_events("Page.frameStoppedLoading"):
            self._receive_event()

    @property
    def requested_urls(self):
        """Every address that the page has requested, starting with its own."""
        return [event["request"]["url"] for event in self._get_events("Network.requestWillBeSent")]

    @property
    def errors(self):
        """Console messages, exceptions, dialogues and requests for other files."""
        log_events = self._get_events(
            "Runtime.exceptionThrown",
            "Runtime.consoleAPICalled",
            "Log.entryAdded",
            "Page.javascriptDialogOpening",
        )
        return log_events + [url for url in self.requested_urls[1:] if not url.startswith("data:")]

    def save_screenshot(self, path):
        path.write_bytes(
            base64.b64decode(
                self.call_method("Page.captureScreenshot", captureBeyondViewport=True)["data"]
            )
        )


@contextlib.contextmanager
def open_browser(profile):
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "-", CHROMIUM, *FLAGS.split(), offline]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, f"--user-data-dir={profile}"], **pipes) as process:
        watchdog = threading.Timer(TIMEOUT_S, process.kill)
        watchdog.start()
        try:
            yield Browser(process)
        finally:
            watchdog.cancel()
            process.terminate()
