import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.serde import SerdeError

from plumeswarm.jit.decorators import record
from plumeswarm.messages import primitives
from plumeswarm.messages.point_cloud_codec import POINT_CLOUD_TYPE, PointCloudCodec
from plumeswarm.messages.topics import TYPESTORE

DTYPES = [record(a=np.float32), record(a=np.float32, long_name=(np.uint8, 3)), record(b=np.uint8)]


def make_cloud(frame, dtype, count):
    rows = np.arange(count * dtype.itemsize, dtype=np.uint8).view(dtype)
    return primitives.make_point_cloud(primitives.make_header(7 * 10**9 + count, frame), rows)


@given(st.lists(st.tuples(st.text("ab/é", max_size=9), st.sampled_from(DTYPES), st.integers(0, 4))))
def test_codec_matches_the_typestore(clouds):
    writer, reader = PointCloudCodec(TYPESTORE), PointCloudCodec(TYPESTORE)
    for cloud in (make_cloud(*parameters) for parameters in clouds):
        expected = bytes(TYPESTORE.serialize_cdr(cloud, POINT_CLOUD_TYPE))
        assert writer.encode_message(cloud) == expected
        for data in expected, TYPESTORE.serialize_cdr(cloud, POINT_CLOUD_TYPE, little_endian=False):
            assert (
                bytes(TYPESTORE.serialize_cdr(reader.decode_message(data), POINT_CLOUD_TYPE))
                == expected
            )


def test_truncated_message_of_a_cached_layout_is_refused():
    codec = PointCloudCodec(TYPESTORE)
    data = codec.encode_message(make_cloud("map", DTYPES[0], 3))
    for size in range(4, len(data)):
        with pytest.raises(SerdeError):
            codec.decode_message(data[:size])
