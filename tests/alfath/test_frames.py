"""Host and firmware framing, against known encodings and a million mutated frames."""

import random
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rigs import require_rig

from plumeswarm.alfath.protocol import COMMAND, READING, SETPOINT, WIRE, FrameParser, encode_frame
from plumeswarm.utils.package_data import FIRMWARE

MUTATION_COUNT = 1_000_000


def test_known_frame_encodings():
    # 0x29B1 is the published check value of CRC-16/CCITT-FALSE.
    assert encode_frame(b"123456789") == b"\x00\x0c123456789\x29\xb1\x00"
    assert SETPOINT.pack_message(id=2, mode=1, left=-2, right=256) == bytes.fromhex("0201feff0001")
    assert (COMMAND.size, READING.size) == (10, 21)


@given(st.lists(st.binary(min_size=1, max_size=WIRE.MAX_MESSAGE)), st.integers(1, 50))
def test_messages_survive_any_chunking(messages, chunk):
    stream, parser = b"".join(map(encode_frame, messages)), FrameParser()
    chunks = [stream[index : index + chunk] for index in range(0, len(stream), chunk)]
    assert [message for data in chunks for message in parser.parse_bytes(data)] == messages


def mutate_frame(frame, draw_integer):
    index, percentile = draw_integer(1, len(frame) - 1), draw_integer(0, 100)
    if percentile < 40:
        return frame[:index] + bytes([frame[index] ^ draw_integer(1, 256)]) + frame[index + 1 :]
    if percentile < 60:
        return frame[:index] + frame[index + 1 :]
    if percentile < 80:
        return frame[:index] + bytes([draw_integer(0, 256)]) + frame[index:]
    return (
        frame[:index]
        if percentile < 99
        else frame[:index] + bytes([draw_integer(1, 256)]) * draw_integer(60, 600)
    )


def test_both_parsers_resynchronise_after_each_of_a_million_mutated_frames(tmp_path):
    require_rig()
    program, rng = tmp_path / "parse", random.Random(1)
    sources = Path(__file__).with_name("parse_stream.c"), FIRMWARE / "common/frame.c"
    flags = "-O1 -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
    includes = f"-I{FIRMWARE}", f"-I{FIRMWARE / 'common'}"
    subprocess.run(["cc", *flags.split(), *includes, *sources, "-o", program], check=True)

    def draw_integer(low, high):
        return low + int(rng.random() * (high - low))

    sizes = [*range(1, WIRE.MAX_MESSAGE + 2), *[5, 6, 12, 24, 27] * 100]
    originals = [
        bytes(rng.choice([0, draw_integer(0, 256)]) for _ in range(size)) for size in sizes
    ]
    frames, valid_message = [encode_frame(original) for original in originals], b"good\0one"
    indices = rng.choices(range(len(frames)), k=MUTATION_COUNT)
    stream = encode_frame(valid_message).join(
        [*(mutate_frame(frames[index], draw_integer) for index in indices), b""]
    )

    parser = FrameParser()
    chunks = (stream[index : index + 4093] for index in range(0, len(stream), 4093))
    messages = [message for data in chunks for message in parser.parse_bytes(data)]
    assert messages.count(valid_message) == MUTATION_COUNT
    c_process = subprocess.run(program, input=stream, capture_output=True, env={"ASAN_OPTIONS": ""})
    assert (c_process.returncode, c_process.stderr) == (0, b"")
    parsers_agree = c_process.stdout == b"".join(map(encode_frame, messages))
    assert parsers_agree
    # A 16-bit check passes 1 in 65,536. Readers also check the length, which stops the rest.
    sent, false_accept_count = iter(indices), 0
    original = originals[next(sent)]
    for message in messages:
        if message == valid_message:
            original = originals[next(sent, 0)]
        else:
            false_accept_count += len(message) == len(original) and message != original
    assert false_accept_count <= MUTATION_COUNT / 65536


@pytest.mark.parametrize(
    "image, flash, ram", [("main.elf", 256 * 1024, 8192), ("wheel.elf", 8192, 1024)]
)
def test_each_mcu_has_a_quarter_of_its_memory_free_and_no_heap(image, flash, ram):
    path = require_rig() / image
    report = subprocess.check_output(["avr-size", path], text=True)
    text, data, bss = map(int, report.splitlines()[1].split()[:3])
    stack_allowance = 256
    assert text + data < 0.75 * flash
    assert data + bss + stack_allowance < 0.75 * ram
    assert "malloc" not in subprocess.check_output(["avr-nm", path], text=True)
