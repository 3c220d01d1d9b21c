import pytest

from plumeswarm import InputError, load_scenario, run

MINIMAL = """\
arena: {size: [6, 4]}
sources:
  - {x: 1, y: 2}
robots:
  count: 2
  start: [{x: [5, 5.5], y: [1, 3]}]
"""
ALIAS_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
        return load_scenario(tmp_path / "mine.yaml")

    return load_text


def test_a_minimal_scenario_is_solved_on_its_defaults(load_text):
    assert run(load_text(MINIMAL)).success


def test_an_exponent_is_a_number(load_text):
    assert load_text(MINIMAL + "plume: {growth: 1e-3}").plume.growth == 0.001


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MINIMAL, "utf-8-sig"),
        (MINIMAL, "utf-16"),
        (MINIMAL.replace("\n", "\r\n\r\n"), "utf-8"),
        (MINIMAL.upper(), "utf-8"),
        ("# My scenario\n---\n" + MINIMAL, "utf-8"),
    ],
)
def test_encoding_line_endings_and_case_do_not_matter(load_text, text, encoding):
    assert load_text(text, encoding) == load_text(MINIMAL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "wind: {sped: 1}", "wind.sped: unknown key; did you mean 'speed'"),
        (MINIMAL + "wind: {speed: fast}", "wind.speed: should be a valid number"),
        (MINIMAL + "wind: {speed: true}", "wind.speed: should be a valid number"),
        (MINIMAL + "wind: {speed: .nan}", "wind.speed: should be a finite number"),
        (MINIMAL + "robots: {}", "line 7: found duplicate key"),
        (MINIMAL.replace("[6, 4]", "[6, -4]"), "arena.size.1: should be greater"),
        (MINIMAL.replace("x: 1,", "x: 7,"), "sources.0.x: is outside the arena"),
        (MINIMAL.replace("count: 2", "count: 200"), "robots.count: 200 robots .* do not fit"),
        (MINIMAL + "task: {time_limit: 1e12}", "task.time_limit: .* the limit is"),
        (MINIMAL + "task: {rule: declare, close_found: true}", "task.close_found"),
        (MINIMAL + "sensors: {gas: {model: tgs2620, threshold: 4}}", "threshold: .* above 4.57"),
        (MINIMAL + "format: 2", "format: 2 needs a newer plumeswarm"),
        (MINIMAL.replace("y: 2", "y: 2, gas: metane"), "sources.0.gas: .*did you mean 'methane'"),
        (MINIMAL.replace("y: 2", "y: 2, z: 3"), "sources.0.z: 3.0 is outside the arena"),
        (MINIMAL.replace("y: 2", "y: 2, start: 9, stop: 8"), "sources.0: stop .* after start"),
        (MINIMAL.replace("4]}", "4], height: 0.2}"), r"sensors.height \(0.3\) is not between"),
        (MINIMAL + "sensors: {height: tall}", "sensors.height: should be a valid number"),
        (MINIMAL + "sensors: {gas: {model: mox}}", "sensors.gas: curve: is required"),
        (MINIMAL + "sensors: {gas: {rise: 2}}", "rise: does not apply to model 'ideal'"),
        (MINIMAL + "wind: {inlets: [{x: 0, y: 1, z: [3, 4]}]}", "wind.inlets.0.z: .* is outside"),
        (MINIMAL.replace("count: ", "count:\u00a0"), "line 5: has a no-break space"),
        (ALIAS_BOMB, "once aliases are expanded"),
        ("a: " + "[" * 5000, "levels deep"),
        ("#" * 300_000, "larger than the limit"),
        ("", "found none"),
    ],
    ids=range(25),
)
def test_invalid_input_names_the_file_the_key_and_the_cause(load_text, text, message):
    with pytest.raises(InputError, match=f"mine.yaml: .*{message}") as refusal:
        load_text(text)
    assert "\n" not in str(refusal.value)


def test_overrides_index_lists_and_keep_other_keys():
    scenario = load_scenario("yard", {"sources.1.strength": 2, "radio.range": 8})
    assert [source.strength for source in scenario.sources] == [1, 2, 0.5, 1]
    assert (scenario.radio.range, scenario.radio.loss) == (8, 0.1)


def test_paths_are_relative_to_the_scenario_file(load_text, tmp_path):
    for name in "w_0.csv", "w_1.csv":
        (tmp_path / name).touch()
    scenario = load_text(MINIMAL.replace("y: 2", "y: 2, field: gas/a.npz") + "wind: {file: w}")
    expected = [tmp_path / name for name in ("w_0.csv", "w_1.csv", "gas/a.npz")]
    assert scenario.list_input_files() == expected


@pytest.mark.parametrize(
    ("gas", "expected"), [("Methane", 0.554), ("carbon dioxide", 1.52), (2, 2)]
)
def test_a_gas_has_its_specific_gravity(load_text, gas, expected):
    source = load_text(MINIMAL.replace("y: 2", f"y: 2, gas: {gas}")).sources[0]
    assert source.specific_gravity == pytest.approx(expected, abs=1e-3)


def test_a_source_on_furniture_keeps_its_position(load_text):
    scenario = load_text(MINIMAL.replace("4]}", "4], rectangles: [{x: [0.5, 1.2], y: [1, 3]}]}"))
    assert (scenario.sources[0].x, scenario.sources[0].y) == (1, 2)
