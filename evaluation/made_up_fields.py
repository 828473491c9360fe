"""Fields whose true incidence is known, and what each route would read on them. All are drawn as numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas
from scipy.spatial import KDTree
from scipy.special import expit, logit

from evaluation.pictures import DATA
from phenoscout.incidence.pattern import Grid, Tally
from phenoscout.incidence.shares import needs_more_leaves
from phenoscout.simulation.spot_photos import Farm
from phenoscout.simulation.texture import noise

THRESHOLD_PCT = 5
CELL_M = 6
SMALL_M = (198, 120)
LARGE_M = (498, 402)
_GROWTH_A_DAY = 0.09
_GPS_ERROR_M = 2


def texture(places_m, wave_m, seed):
    return noise(*places_m.T.astype(np.float32), wave_m, seed).astype(float)


def clean(size_m, rng):
    """One in three has no disease at all, and the others up to a tenth of the threshold."""
    level = max(rng.uniform(-0.0025, 0.005), 0)
    seed = int(rng.integers(1 << 16))
    return lambda places_m: level * np.exp(0.5 * texture(places_m, 60, seed))


def even(size_m, rng, times=None):
    """The mean is 0.6 to 1.5 times the threshold."""
    level = (times or rng.uniform(0.6, 1.5)) * THRESHOLD_PCT / 100
    seed = int(rng.integers(1 << 16))
    waviness = rng.uniform(0, 0.3)
    return lambda places_m: level * (1 + waviness * texture(places_m, 50, seed)).clip(0)


def foci(size_m, rng):
    """They have a radius of 15 to 45 m and a peak of 20 to 70 %. 20 ha have two to eight."""
    count = max(round(rng.integers(2, 9) * np.prod(size_m) / 2e5), 1)
    farm = Farm(
        width_m=size_m[0],
        length_m=size_m[1],
        peak_pct=rng.uniform(20, 70),
        focus_radius_m=rng.uniform(15, 45),
        foci=count,
        seed=int(rng.integers(1 << 16)),
    )
    return lambda places_m: farm.incidence_pct(places_m) / 100


@cache
def _onsets():
    table = pandas.read_csv(DATA / "epidemics/goettingen_onset.csv", parse_dates=["date"])
    # Seven cells on the south edge have an onset two weeks before the inoculated foci, which must be wrong.
    table = table[table.date > "2022-07-06"]
    places = table[["x", "y"]].to_numpy()
    return KDTree(places - places.mean(axis=0)), table.date.dt.strftime("%j").astype(int).to_numpy()


def goettingen(size_m, rng):
    """Each cell reaches the threshold on its real day of onset, and grows as real epidemics do.

    The day of the flight is from 25 July to 25 August, and the field is mirrored and shifted at random.
    """
    tree, onset = _onsets()
    day = rng.uniform(206, 237)
    mirror = rng.choice([-1, 1], 2)
    middle = np.divide(size_m, 2) + rng.uniform(-10, 10, 2)
    start = logit(THRESHOLD_PCT / 100)
    return lambda places_m: expit(
        start + _GROWTH_A_DAY * (day - onset[tree.query((places_m - middle) * mirror)[1]])
    )


KINDS = {"clean": clean, "even": even, "foci": foci, "Göttingen": goettingen}


@dataclass
class Field:
    """The camera sees 30 to 90 % of the diseased leaves, and flags 0 to 3 % of the healthy ones.

    In half of the fields it sees more where there is more disease. It also differs a little from place to
    place.
    """

    size_m: tuple[int, int]
    truth: Callable[[np.ndarray], np.ndarray]
    rng: np.random.Generator

    def __post_init__(self):
        self.seen = self.rng.uniform(0.3, 0.9)
        self.false_alarms = self.rng.uniform(0, 0.03)
        self.rise = max(self.rng.uniform(-1, 1), 0)
        self.seed = int(self.rng.integers(1 << 16))

    @cached_property
    def grid(self) -> Grid:
        columns, rows = np.indices(np.floor_divide(self.size_m, CELL_M)).reshape(2, -1)
        return Grid(rows, columns, CELL_M, np.full(len(rows), CELL_M**2.0))

    @cached_property
    def centres_m(self):
        return self.grid.centres_m + CELL_M / 2

    @cached_property
    def true_pct(self):
        return 100 * self.over_cells(self.truth)

    def over_cells(self, function):
        corners = CELL_M / 4 * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
        return np.mean([function(self.centres_m + corner) for corner in corners], axis=0)

    def flagged(self, places_m):
        true = self.truth(places_m)
        seen = self.seen + (1 - self.seen) * self.rise * true
        seen = np.minimum(seen * (1 + 0.15 * texture(places_m, 30, self.seed)), 1)
        return self.false_alarms * (1 - true) + seen * true

    def points(self, spacing_m):
        """Return the true places of a grid of points, and the cells that their GPS puts them in."""
        steps = np.round(np.divide(self.size_m, spacing_m)).astype(int)
        places_m = (np.indices(steps).reshape(2, -1).T + 0.5) * self.size_m / steps
        tagged = places_m + self.rng.normal(0, _GPS_ERROR_M / np.sqrt(2), places_m.shape)
        return places_m, KDTree(self.centres_m).query(tagged)[1]

    def survey(self, leaves) -> Tally:
        cells = np.arange(len(self.centres_m))
        diseased = self.rng.binomial(leaves, self.over_cells(self.flagged))
        return Tally(cells, diseased.astype(float), np.full(len(cells), float(leaves)), CELL_M)

    def photos(self, spacing_m=20) -> Tally:
        """Each is read on, 100 leaves at a time, as `photos` does."""
        places_m, cells = self.points(spacing_m)
        chance = self.flagged(places_m)
        diseased, leaves = np.zeros((2, len(cells)))
        goes_on = np.ones(len(cells), bool)
        for more in (100, 50, 50, 100, 100):
            diseased += goes_on * self.rng.binomial(more, chance)
            leaves += goes_on * more
            goes_on &= needs_more_leaves(diseased, leaves)
        return Tally(cells, diseased, leaves, 1.5)

    def counts(self, cells) -> Tally:
        """The scout stands a few metres off, and picks 100 leaves on a square of 4 m."""
        places_m = self.centres_m[cells] + self.rng.normal(0, _GPS_ERROR_M, (len(cells), 2))
        around = 1.0 * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
        chance = np.mean([self.truth(places_m + step) for step in around], axis=0)
        return Tally(cells, self.rng.binomial(100, chance).astype(float), np.full(len(cells), 100.0))

    def index(self):
        """A vegetation index falls with the disease, slowly at first, and varies with the soil too."""
        soil = self.rng.uniform(0.005, 0.03) * texture(self.centres_m, 70, self.seed + 1)
        fall = 0.35 * (self.true_pct / 100) ** self.rng.uniform(0.6, 1.2)
        return 0.55 - fall + soil + self.rng.normal(0, 0.003, len(soil))
