import contextlib

import numpy as np
import pytest
from helpers import make_room

from plumeswarm import InputError
from plumeswarm.utils.yaml_loader import parse_yaml
from plumeswarm.world.wind.file_loader import read_wind

COMPASS = {"log_direction": "from_compass_deg"}
RADIANS = {"log_direction": "towards_rad"}
TURNING = np.array([(0, 0.4, 0), (1, 0, 0.8), (2, -0.4, 0)])
"""Rows of time (s), u and v (m/s)."""
TURNING_ROWS = "0,0.4,0\n1,0,0.8\n2,-0.4,0\n"


@pytest.fixture
def read_log(tmp_path):
    def read_log(text, encoding="utf-8", **keys):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        scenario = make_room(wind={"file": str(tmp_path / "log.csv"), **keys})
        recorded = read_wind(scenario, scenario.build_voxel_grid())
        assert recorded.resolution == 0
        return np.column_stack([recorded.times, recorded.velocities])

    return read_log


def format_dated_log(*stamps, title="time"):
    rows = (f"{stamp},{u},{v}\n" for stamp, (_, u, v) in zip(stamps, TURNING, strict=True))
    return f"{title},u,v\n" + "".join(rows)


EQUIVALENT_LOGS = {
    "header unit of an angle": (
        "time,speed,direction (deg)\n0,0.4,0\n1,0.8,90\n2,0.4,180\n",
        RADIANS,
    ),
    "short names": (
        "# t (s),ppm,Wdir (deg),Wspd (m/s)\n0,3,270,0.4\n1,3,180,0.8\n2,3,90,0.4\n",
        COMPASS,
    ),
    "date and time columns": (
        "Date,Time,Speed,Direction\n2025-06-30,23:59:59,0.4,270\n"
        "2025-07-01,00:00:00,0.8,180\n2025-07-01,00:00:01,0.4,90\n",
        COMPASS,
    ),
    "topic export": (
        "%time,field.header.frame_id,field.wind_speed,field.wind_direction\n"
        "1700000000000000000,map,0.4,0\n1700000001000000000,map,0.8,1.5707963\n"
        "1700000002000000000,map,0.4,3.1415927\n",
        RADIANS,
    ),
    "rows of units": (
        '"TOA5","roof","CR1000"\n"TIMESTAMP","RECORD","Ux","Uy"\n"TS","RN","cm/s","cm/s"\n'
        '"","","Avg","Avg"\n"2025-06-30 12:00:00",0,40,0\n"2025-06-30 12:00:01",1,0,80\n'
        '"2025-06-30 12:00:02",2,-40,0\n',
        {},
    ),
    "units between spaces": (
        "time speed (km/h) towards_deg temp\n0 1.44 0 19\n1 2.88 90 19\n2 1.44 180 19\n",
        {},
    ),
    "truncated last line": ("time,u,v\n" + TURNING_ROWS + "3,0.4", {}),
    "truncated quotation": ("time,u,v\n" + TURNING_ROWS + '"3\0\0\0', {}),
    "repeated header": ("time,u,v\n0,0.4,0\ntime,u,v\n# resumed\n1,0,0.8\n2,-0.4,0\nEnd\n", {}),
    "newest first": ("time,u,v\n2,-0.4,0\n1,0,0.8\n0,0.4,0\n", {}),
    "decimal commas": ("\ufeffRoof\r\n\r\nTIME;U;V\r\n0;0,4;0\r\n;;\r\n1;0;0,8\r\n2;-0,4;0", {}),
    "carriage returns": (("time,u,v\n" + TURNING_ROWS).replace("\n", "\r"), {}),
    "no header": ("0.4, 0, 0\n0, 0.8, 0\n-0.4, 0, 0\n", {"columns": {"u": 1, "v": 2}}),
    "numbered columns": ("Roof\na,b,c\n" + TURNING_ROWS, {"columns": {"time": 1, "u": 2, "v": 3}}),
    "named columns": (
        "Zeit;WG;WR\n0;40;270\n1000;80;180\n2000;40;90\n",
        {
            "columns": {
                "time": {"name": "zeit", "unit": "ms"},
                "speed": {"name": "WG", "unit": "cm/s"},
                "from_compass_deg": "WR",
            }
        },
    ),
    "vector topic": (
        "time,field.x,field.y,field.z\n" + TURNING_ROWS.replace("\n", ",0\n"),
        {"columns": {"u": "field.x", "v": "field.y"}},
    ),
    "day first": (
        format_dated_log("30.06.2025 23:59:59", "01.07.2025 00:00:00", "01.07.2025 00:00:01"),
        {},
    ),
    "month first": (
        format_dated_log("6/30/25 11:59:59 PM", "7/1/25 12:00:00 AM", "7/1/25 12:00:01 AM"),
        {},
    ),
    "one ambiguous day": (format_dated_log(*(f"01/02/2025 9:00:0{n}" for n in range(3))), {}),
    "year first": (
        format_dated_log("2025/01/02 23:59:59", "2025/01/03 00:00:00", "2025/01/03 00:00:01"),
        {},
    ),
    "month names": (format_dated_log(*(f"3-Feb-2025 09:00:0{n}.5" for n in range(3))), {}),
    "clock only": (format_dated_log("09:59:59", "10:00:00", "10:00:01"), {}),
    "date column only": (
        format_dated_log(*(f"2025-02-03T09:00:0{n}+01:00" for n in range(3)), title="Date"),
        {},
    ),
}


@pytest.mark.parametrize(("text", "keys"), EQUIVALENT_LOGS.values(), ids=EQUIVALENT_LOGS)
def test_equivalent_logs_give_the_same_wind(read_log, text, keys):
    assert read_log(text, **keys) == pytest.approx(TURNING, abs=1e-6)


def test_a_degree_sign_in_another_encoding_is_degrees(read_log):
    rows = read_log("time,speed,direction (°)\n0,2,90\n", "cp1252", **RADIANS)
    assert rows == pytest.approx(np.array([(0, 0, 2)]))


@pytest.mark.parametrize(
    ("titles", "valid", "invalid"),
    [
        ("u,v", "0.4,0", "-99.50,-99.50"),
        ("u,v", "0.4,0", "0.1,99.99"),
        ("u,v", "0.4,0", "NAN,---"),
        ("u (mm/s),v (mm/s)", "400,0", "-9999,-9999"),
        ("speed,from_compass_deg", "0.4,270", "0.4,999"),
        ("speed,from_compass_deg", "0.4,270", "0.4,-9999"),
        ("speed,from_compass_deg", "0.4,270", "0.4,-99"),
        ("speed (km/h),from_compass_deg", "1.44,270", "99.9,10"),
    ],
)
def test_error_codes_are_left_out_with_a_message(read_log, capsys, titles, valid, invalid):
    rows = read_log(f"time,{titles}\n0,{valid}\n1,{invalid}\n2,{valid}\n")
    assert rows == pytest.approx(np.array([(0, 0.4, 0), (2, 0.4, 0)]))
    assert "1 of 3 rows" in (message := capsys.readouterr().err)
    assert "line 3" in message


def test_readings_that_resemble_error_codes_are_kept(read_log):
    rows = read_log("time,speed (cm/s),towards_deg\n0,99,-99\n")
    assert np.hypot(*rows[0, 1:]) == pytest.approx(0.99)


@pytest.mark.parametrize("direction", ["", "CALM", "999"])
def test_a_calm_needs_no_direction(read_log, direction):
    rows = read_log(f"time,speed,from_compass_deg\n0,0.4,180\n1,0.03,{direction}\n2,0.4,180\n")
    assert rows[1] == pytest.approx((1, 0, 0.03))


def test_a_last_line_that_ends_inside_a_number_is_left_out(read_log):
    text = "time,speed,from_compass_deg\n" + "".join(f"{n},0.4,270\n" for n in range(20))
    assert len(read_log(text[:-1])) == 20
    assert read_log(text[:-2])[:, 1] == pytest.approx([0.4] * 19)


@pytest.mark.parametrize(
    ("text", "cause", "interval"),
    [
        (format_dated_log(45800.25, 45800.2534722, 45800.2569444), "day numbers", 300),
        (format_dated_log(*(1_700_000_000_000 + 50 * n for n in range(3))), "too large", 0.05),
        (format_dated_log("1/2/2025", "2/2/2025", "3/2/2025"), "day or the month", 86400),
        (format_dated_log("09:00", "09:01", "09:02"), "hours or minutes", 60),
        ("time,speed,dir\n0,0.4,270\n1,0.8,180\n2,0.4,90\n", "time, speed, dir", 1),
        ("time,speed,direction\n0,0.4,270\n1,0.8,180\n2,0.4,90\n", "wind.log_direction", 1),
        ("time,speed,towards_rad\n0,0.4,0\n1,0.8,90\n2,0.4,180\n", "over two turns", 1),
        ("elapsed_secs,u,v\n" + TURNING_ROWS, "needs a velocity, and a time", 1),
        ("u,v\n0.4,0\n0,0.8\n-0.4,0\n", "frame_period apart", 1),
        ("time,u,v,v\n" + TURNING_ROWS.replace("\n", ",7\n"), "two columns", 1),
        ("0.4, 0, 0\n0, 0.8, 0\n-0.4, 0, 0\n", "has numbers but no header", 1),
    ],
    ids=range(11),
)
def test_an_ambiguous_log_is_refused_with_a_setting_that_resolves_it(
    read_log, text, cause, interval
):
    with pytest.raises(InputError, match=cause) as refusal:
        read_log(text)
    setting = str(refusal.value).split("wind.columns: ")[1]
    rows = read_log(text, columns=parse_yaml(setting[: setting.rindex("}") + 1], "setting"))
    assert rows == pytest.approx(TURNING * (interval, 1, 1), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("time,u,v\n0,1,0\n1,1,0\n\n0,2,0\n1,2,0\n", {}, "line 5: time goes backwards by 1 s"),
        ("time,u,v\n0,1,0\n1,80,80\n", {}, "line 3: holds a wind of 113.137 m/s"),
        ("time,speed,towards_deg\n0,1,0\n1,-1,0\n", {}, "line 3: speed: -1 is negative"),
        ("time,speed,from_compass_deg\n0,1,2700\n", {}, "2700 is not a compass bearing"),
        ("time,u (furlongs),v\n0,1,1\n", {}, "unknown unit 'furlongs'"),
        ("time,u,v\ns,furlongs,m/s\n0,1,1\n", {}, "unknown unit 'furlongs'"),
        ("time,u,v\n0,1,0\nnoon,1,0\n", {}, "line 3: time: 'noon' is not"),
        (format_dated_log("2025-02-27", "2025-02-28", "2025-02-30"), {}, "line 4: time: '2025"),
        ("time\tu\tv\n900\t0.5\t0\n1,200\t0.5\t0\n", {}, "line 3: time: '1,200' has a comma"),
        ("time u v temp\n0 1 0 20\n1 0 20\n2 1 0 20\n", {}, "line 3: has fewer than"),
        ('time,u,v\n0,1,0\n1,"1,0\n2,1,0\n', {}, "line 3: has an unclosed quotation"),
        ("time,u,v\n0,1,\n1,1,#DIV/0!\n", {}, "column 'v' is empty"),
        ("time;u;v\n1.200,5;1;0\n", {}, "no thousands separator"),
        ("time,u,v\n", {}, "no complete row"),
        ("time,u,v\n0,-9999,1\n", {}, "no complete row"),
        ("time,u,v\n0,0,0\n", {}, "all zeros"),
        ("", {}, "is empty"),
        ("time,u,v\n0,1,0\n", {"columns": {"u": "east"}}, "no column 'east' .* time, u, v"),
        ("time,u,v\n0,1,0\n", {"columns": {"u": 2, "v": 2}}, "one column two roles"),
        ("time,u,v\n0,1,0\n", {"columns": {"sped": 2}}, "did you mean 'speed'"),
    ],
    ids=range(20),
)
def test_an_invalid_log_is_refused_with_the_line_and_the_cause(read_log, text, keys, message):
    with pytest.raises(InputError, match=message):
        read_log(text, **keys)


def test_a_corrupted_log_is_read_or_refused(read_log):
    rng, logs = np.random.default_rng(0), list(EQUIVALENT_LOGS.values())
    fragments = [*',;"\n\r\t #-.:/0e\0(', "", "inf", "1e999", "99:99", "True"]
    for _ in range(150):
        text, keys = logs[rng.integers(len(logs))]
        for start in rng.integers(len(text), size=rng.integers(1, 4)):
            fragment = fragments[rng.integers(len(fragments))]
            text = text[:start] + fragment + text[start + rng.integers(8) :]
        with contextlib.suppress(InputError):
            rows = read_log(text, **keys)
            assert np.isfinite(rows).all(), text
            assert (np.diff(rows[:, 0]) >= 0).all(), text
