import math
import struct

import pytest

from plumeswarm import InputError
from plumeswarm.messages import olfaction
from plumeswarm.messages.topics import deserialise_message, serialise_message

HEADER = b"\0\1\0\0" + struct.pack("<iII", 3, 0, 4)


def decode_gas_sensor(units, raw, mpn=0, a=0.0, b=0.0):
    """Return a GasSensor decoded from bytes that are packed by the package's definition."""
    data = HEADER + b"nos\0" + struct.pack("<BBB5xdB7xddd", 1, 1, mpn, raw, units, 0.0, a, b)
    return deserialise_message(data, olfaction.GAS_SENSOR)


def decode_anemometer(frame, speed, direction):
    data = HEADER + frame + b"\0" + struct.pack("<I4sff", 4, b"one\0", speed, direction)
    return deserialise_message(data, olfaction.ANEMOMETER)


@pytest.mark.parametrize(
    "message",
    [
        decode_gas_sensor(3, 40.0),
        decode_gas_sensor(4, 40_000.0),
        decode_gas_sensor(5, 3000 * 62.32 * 40**-0.7155, 50, 62.32, -0.7155),
        decode_gas_sensor(5, 50_000 * 0.6796 * 40**-0.3196, 51, 0.6796, -0.3196),
    ],
)
def test_gas_in_each_unit(message):
    assert olfaction.get_gas_ppm(message) == pytest.approx(40)


@pytest.mark.parametrize(
    "message", [decode_gas_sensor(1, 2.5), decode_gas_sensor(5, 1e3), decode_gas_sensor(5, 1e3, 50)]
)
def test_gas_that_cannot_be_converted_is_refused(message):
    with pytest.raises(InputError, match="GasSensor"):
        olfaction.get_gas_ppm(message)


def test_wind_is_downwind_in_the_map_and_upwind_on_the_robot():
    north = math.pi / 2
    assert olfaction.get_wind_vector(decode_anemometer(b"map", 2, north), 1.0) == pytest.approx(
        (0, 2), abs=1e-6
    )
    wind_from_left = decode_anemometer(b"ane", 2, math.pi / 2)
    assert olfaction.get_wind_vector(wind_from_left, north) == pytest.approx((2, 0), abs=1e-6)


def test_published_messages_round_trip():
    sensor = serialise_message(olfaction.make_gas_sensor_message(5, "base_link", "tgs2620", 12.5))
    assert olfaction.get_gas_ppm(deserialise_message(sensor, olfaction.GAS_SENSOR)) == 12.5
    anemometer = deserialise_message(
        serialise_message(olfaction.make_anemometer_message(5, "", -3, 4)), olfaction.ANEMOMETER
    )
    assert olfaction.get_wind_vector(anemometer, math.nan) == pytest.approx((-3, 4), abs=1e-5)
