"""The GasSensor and Anemometer messages of `olfaction_msgs`, which GADEN's sensors publish.

Importing this registers both with the type store, so they decode where the package is absent.
"""

import math

from rosbags.typesys import get_types_from_msg

from plumeswarm.core.mox_sensor import DATA_SHEETS, ratio_to_ppm
from plumeswarm.messages.primitives import make_header
from plumeswarm.messages.topics import TYPESTORE, Message
from plumeswarm.utils.errors import InputError

GAS_SENSOR, ANEMOMETER = "olfaction_msgs/msg/GasSensor", "olfaction_msgs/msg/Anemometer"

_FIELDS = {
    GAS_SENSOR: (
        "uint8 technology, uint8 manufacturer, uint8 mpn, float64 raw, uint8 raw_units, "
        "float64 raw_air, float64 calib_a, float64 calib_b"
    ),
    ANEMOMETER: "string sensor_label, float32 wind_speed, float32 wind_direction",
}
for _message_type, _fields in _FIELDS.items():
    _lines = ["std_msgs/Header header", *_fields.split(", ")]
    TYPESTORE.register(get_types_from_msg("\n".join(_lines), _message_type))

PPM, PPB, OHM = 3, 4, 5
"""Values of `raw_units`."""
MOX, FIGARO = 1, 1
"""Values of `technology` and `manufacturer`. Zero is unknown."""
PART_NUMBERS = {"tgs2620": 50, "tgs2600": 51}

R0_OHM = {52: 3740.0, 53: 3740.0, 54: 4500.0} | {
    number: DATA_SHEETS[model].r0_ohm for model, number in PART_NUMBERS.items()
}
"""By `mpn`, as GADEN has them: the message does not carry R0. 52 to 54 are TGS2611, 2610, 2612."""


def get_gas_ppm(message: Message) -> float:
    """Return a GasSensor's ppm. A resistance is converted by Rs/R0 = calib_a ppm^calib_b."""
    if message.raw_units in (PPM, PPB):
        return float(message.raw) / (1000 if message.raw_units == PPB else 1)
    if message.raw_units != OHM:
        raise InputError(f"GasSensor: raw_units: {message.raw_units} is not ppm, ppb or ohms")
    if message.mpn not in R0_OHM:
        raise InputError(f"GasSensor: mpn: the R0 of part {message.mpn} is unknown; publish ppm")
    if not (message.calib_a > 0 and message.calib_b < -0.05):
        raise InputError(
            f"GasSensor: calib_a, calib_b: {message.calib_a:g}, {message.calib_b:g} are not a MOX "
            "calibration; publish ppm"
        )
    if not message.raw > 0:
        return math.nan
    return ratio_to_ppm(message.raw / R0_OHM[message.mpn], message.calib_a, message.calib_b)


def get_wind_vector(message: Message, heading: float) -> tuple[float, float]:
    """Return the wind velocity (m/s) in `map`, from an Anemometer whose frame has `heading` (rad).

    As in GADEN, `wind_direction` is downwind in the frame `map`, and upwind in the sensor's frame.
    """
    is_in_map = message.header.frame_id.strip("/") == "map"
    direction = message.wind_direction + (0.0 if is_in_map else heading + math.pi)
    if not math.isfinite(direction):
        return math.nan, math.nan
    return message.wind_speed * math.cos(direction), message.wind_speed * math.sin(direction)


def make_gas_sensor_message(time_ns: int, frame: str, model: str, ppm: float) -> Message:
    """Return a GasSensor in ppm, the only unit that subscribers interpret alike for every part."""
    identity = (MOX, FIGARO, PART_NUMBERS[model]) if model in PART_NUMBERS else (0, 0, 0)
    clean_air_ppm = DATA_SHEETS[model].floor_ppm if model in DATA_SHEETS else 0.0
    return TYPESTORE.types[GAS_SENSOR](
        make_header(time_ns, frame), *identity, ppm, PPM, clean_air_ppm, 0.0, 0.0
    )


def make_anemometer_message(time_ns: int, label: str, u: float, v: float) -> Message:
    """Return an Anemometer in `map`, pointing downwind, for the velocity (`u`, `v`) in m/s."""
    speed, direction = math.hypot(u, v), math.atan2(v, u)
    return TYPESTORE.types[ANEMOMETER](make_header(time_ns), label, speed, direction)
