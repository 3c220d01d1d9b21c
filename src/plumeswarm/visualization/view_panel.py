"""The live view's control panel. Its callbacks run on viser's threads."""

import queue
from collections.abc import Callable
from typing import Literal

import viser

SPEEDS = {"0.5x": 0.5, "1x": 1.0, "2x": 2.0, "5x": 5.0, "10x": 10.0, "20x": 20.0, "unpaced": 0.0}
UNCHANGED_SPEED = "as started"

type PlaybackRequest = tuple[Literal["pause", "step", "speed"], float]


class ViewPanel:
    """Shows the run's status. Texts go into plain text fields, never into Markdown or HTML."""

    def __init__(self, gui: viser.GuiApi, on_estop: Callable[[], None]) -> None:
        self.requests: queue.SimpleQueue[PlaybackRequest] = queue.SimpleQueue()
        self._estop_button = gui.add_button("Emergency stop", color="red", visible=False)
        self._estop_button.on_click(lambda _: on_estop())
        fleet_text = gui.add_text("Fleet", "", disabled=True, visible=False)
        run_text = gui.add_text("Run", "waiting for a run", disabled=True)
        status_text = gui.add_text("Status", "", disabled=True)
        self._robot_menu = gui.add_dropdown("Robot", ["0"])
        gas_text = gui.add_text("Its gas", "", disabled=True)
        self._texts = {"fleet": fleet_text, "run": run_text, "status": status_text, "gas": gas_text}
        self.belief_checkbox = gui.add_checkbox("Its belief", True)
        self._pause_button = gui.add_button("Pause", visible=False)
        self._pause_button.on_click(lambda _: self._on_pause())
        self._step_button = gui.add_button("Step", visible=False)
        self._step_button.on_click(lambda _: self.requests.put(("step", 0.0)))
        self._speed_menu = gui.add_dropdown("Speed", [UNCHANGED_SPEED, *SPEEDS], visible=False)
        self._speed_menu.on_update(lambda _: self._on_speed())

    @property
    def robot_index(self) -> int:
        """The selected robot."""
        return int(self._robot_menu.value)

    def set_text(self, field: Literal["fleet", "run", "status", "gas"], text: str) -> None:
        """Show `text` in a read-only field."""
        self._texts[field].value = text  # type: ignore[misc]

    def set_robot_indices(self, indices: list[int]) -> None:
        """Offer these robots for selection."""
        if indices and (options := tuple(map(str, indices))) != tuple(self._robot_menu.options):
            self._robot_menu.options = options

    def show_controls(self, has_playback: bool, has_fleet: bool) -> None:
        """Show the playback controls and the emergency stop only where they have an effect."""
        for control in self._pause_button, self._step_button, self._speed_menu:
            control.visible = has_playback
        self._estop_button.visible = self._texts["fleet"].visible = has_fleet

    def show_paused(self, is_paused: bool) -> None:
        """Label the pause button with what it would do."""
        self._pause_button.label = "Resume" if is_paused else "Pause"

    def _on_pause(self) -> None:
        self.requests.put(("pause", self._pause_button.label == "Pause"))

    def _on_speed(self) -> None:
        if self._speed_menu.value in SPEEDS:
            self.requests.put(("speed", SPEEDS[self._speed_menu.value]))
