"""The `sensors` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from plumeswarm.core.mox_sensor import DATA_SHEETS, MoxDataSheet
from plumeswarm.maps.schema import DEFAULT_SENSOR_HEIGHT
from plumeswarm.utils import limits
from plumeswarm.utils.yaml_loader import Section, sparse_field

DEFAULT_THRESHOLDS = {"ideal": 1.0, "pid": 0.1, "tgs2600": 2.0, "tgs2620": 6.0}
"""ppm, by model."""


class MoxCurve(Section):
    """A MOX sensor's steady response: Rs/R0 = min(air, a * ppm^b)."""

    air: float = Field(ge=1e-3, le=1e3, description="Rs/R0 in clean air")
    a: float = Field(ge=1e-3, le=1e6, description="Rs/R0 at 1 ppm")
    b: float = Field(ge=-10, le=-0.05, description="the exponent")
    r0: float = Field(10e3, ge=1, le=1e9, description="ohms")


class GasSensor(Section):
    """The gas sensor."""

    model: Literal["ideal", "pid", "tgs2600", "tgs2620", "mox"] = Field(
        "ideal", description="`mox` needs curve, rise and decay"
    )
    threshold: float | None = Field(
        None,
        gt=0,
        description="ppm of a detection; by model 1, 0.1, 2, 6 or twice the clean-air reading",
    )
    saturation: float = Field(1e6, gt=0, le=1e9, description="ppm: the highest reading")
    noise: float = Field(0.0, ge=0, le=0.25, description="relative SD, on Rs for a MOX")
    separation: float = Field(0.0, ge=0, description="m between a left and right pair; 0 for one")
    curve: MoxCurve | None = sparse_field(None, description="for `mox`")
    rise: float | None = sparse_field(
        None, gt=0, le=1e5, description="s: time constant as the gas rises; by model if absent"
    )
    decay: float | None = sparse_field(None, gt=0, le=1e5, description="s: likewise, as it falls")
    response: float = sparse_field(1.0, gt=0, le=1e3, description="for `pid`: reading / true ppm")

    @model_validator(mode="after")
    def _validate_model_keys(self) -> Self:
        for key, is_set, is_allowed in (
            ("curve", self.curve is not None, self.model == "mox"),
            ("rise", self.rise is not None, self.model != "ideal"),
            ("decay", self.decay is not None, self.model != "ideal"),
            ("response", self.response != 1, self.model == "pid"),
        ):
            if is_set and not is_allowed:
                raise ValueError(f"{key}: does not apply to model '{self.model}'")
            if self.model == "mox" and is_allowed and not is_set:
                raise ValueError(f"{key}: is required for model 'mox'")
        return self

    @property
    def data_sheet(self) -> MoxDataSheet | None:
        """The constants of a MOX model, with `rise` and `decay` applied; None for other models."""
        sheet = DATA_SHEETS.get(self.model)
        if curve := self.curve:
            sheet = MoxDataSheet(curve.r0, curve.air, curve.a, curve.b, 0.0, 0.0)
        if sheet is None:
            return None
        return sheet._replace(rise_s=self.rise or sheet.rise_s, decay_s=self.decay or sheet.decay_s)

    @property
    def clean_air_ppm(self) -> float:
        """The reading in clean air."""
        sheet = self.data_sheet
        return sheet.floor_ppm if sheet else 0.0

    @property
    def threshold_ppm(self) -> float:
        """`threshold`, or the model's default."""
        return self.threshold or DEFAULT_THRESHOLDS.get(self.model) or 2 * self.clean_air_ppm


class Anemometer(Section):
    """The wind sensor."""

    direction_noise_deg: float = Field(0.0, ge=0, le=180, description="SD")
    speed_noise: float = Field(0.0, ge=0, le=50, description="m/s, SD")


class Sonar(Section):
    """Range finders on the body's edge, which detect walls and robots."""

    angles_deg: list[float] = Field(
        [], max_length=limits.MAX_SONARS, description="one per sonar, from the heading"
    )
    range: float = Field(3.0, gt=0, le=100, description="m")
    noise: float = Field(0.0, ge=0, le=10, description="m, SD")


class SensorsConfig(Section):
    """The sensors of each robot."""

    gas: GasSensor = GasSensor()
    wind: Anemometer = Anemometer()
    sonar: Sonar = Sonar()
    position_noise: float = Field(0.0, ge=0, le=100, description="m, SD on each axis")
    height: float = Field(
        DEFAULT_SENSOR_HEIGHT, description="m: the z of the sensors, and of the robots' top"
    )
