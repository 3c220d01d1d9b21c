"""RGB colours, from 0 to 1, that the rviz markers and the reports share."""

type Colour = tuple[float, float, float]

SOURCE = (0.84, 0.15, 0.16)
FOUND = (0.0, 0.62, 0.45)
FALSE_DECLARATION = (0.1, 0.1, 0.1)
WIND = (0.55, 0.6, 0.68)
REPLAYED = (0.75, 0.1, 0.85)
LOW_GAS, HIGH_GAS = (0.8, 0.75, 0.94), (0.59, 0.0, 0.35)
BELIEF = (0.92, 0.67, 0.0)
FLOOR = (0.95, 0.96, 0.97)
TEXT = (0.11, 0.14, 0.2)
OBSTACLE = (0.45, 0.52, 0.62, 0.3)
"""The fourth value is the opacity."""
NO_NICHE = (0.5, 0.5, 0.5)
NICHES = [
    (0.0, 0.45, 0.7),
    (0.9, 0.62, 0.0),
    (0.8, 0.47, 0.65),
    (0.34, 0.71, 0.91),
    (0.55, 0.34, 0.29),
]


def get_niche_colour(niche: int) -> Colour:
    """Return the colour of `niche`; grey if it is negative, which means no niche."""
    return NO_NICHE if niche < 0 else NICHES[niche % len(NICHES)]
