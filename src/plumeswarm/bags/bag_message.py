"""A serialised message of a recorded run."""

from typing import NamedTuple

from plumeswarm.messages.topics import Message, deserialise_message


class BagMessage(NamedTuple):
    """A message, with its topic relative to the run's namespace."""

    time_ns: int
    """The stamp; the arrival time if there is none, or if the robot is external."""
    topic: str
    message_type: str
    data: bytes

    def decode_message(self) -> Message:
        """Return the deserialised message."""
        return deserialise_message(self.data, self.message_type)
