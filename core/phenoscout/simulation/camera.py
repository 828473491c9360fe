"""What real cameras and their light do to a picture."""

from dataclasses import dataclass, fields, replace

import cv2
import numpy as np

from phenoscout.errors import SettingError, require_choice, require_range
from phenoscout.simulation.texture import Floats

GAMMA = 2.2
_SHADOW_STOPS = 2
_COLOUR_SAMPLINGS = {
    420: cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420,
    422: cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
    444: cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
}
_LIMITS = {
    "shift": (0, 8),
    "blur": (0, 5),
    "soft": (0, 5),
    "coarse": (1, 8),
    "sharpen": (0, 2),
    "noise": (0, 0.2),
    "jpeg": (0, 100),
    "stops": (-6, 6),
    "cast": (-0.5, 0.5),
    "haze": (0, 0.9),
    "shadow": (0, 1),
}


@dataclass(frozen=True)
class Camera:
    """A camera's faults. The default has none."""

    shift: float = 0
    """How many pixels red and blue lie off green, each in its own direction."""
    blur: float = 0
    """The standard deviation of a Gaussian, in pixels."""
    soft: float = 0
    """Every band but green gets this further blur, as a band does that is moved into register."""
    coarse: float = 1
    """The picture is taken with pixels this many times as large, and enlarged again."""
    sharpen: float = 0
    noise: float = 0
    jpeg: float = 0
    """The quality, or 0 for no JPEG."""
    sampling: float = 420
    """JPEG's colour sampling: 420 halves the colour both ways, 422 across, and 444 keeps it."""
    stops: float = 0
    cast: float = 0
    """Blue gains this share, and red loses it."""
    haze: float = 0
    """The share of the light that is a white veil."""
    shadow: float = 0
    """How deep a cloud's shadow is. At 1 it takes two stops."""
    seed: int = 0
    """Sets the directions of the shifts."""

    def __post_init__(self) -> None:
        for name, limits in _LIMITS.items():
            require_range(f"The camera's {name}", getattr(self, name), *limits)
        require_choice("The camera's sampling", self.sampling, _COLOUR_SAMPLINGS)

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Camera":
        """A camera to train with. Its shifts are those that registering the bands may leave."""

        def sometimes(chance: float, least: float, most: float, otherwise: float = 0) -> float:
            return float(rng.uniform(least, most)) if rng.random() < chance else otherwise

        camera = cls(
            noise=sometimes(0.7, 0, 0.012),
            stops=sometimes(0.5, -1.5, 1.2),
            cast=sometimes(0.5, -0.12, 0.12),
            haze=sometimes(0.15, 0, 0.08),
            shadow=sometimes(0.15, 0.3, 1),
            seed=int(rng.integers(2**31)),
        )
        if rng.random() < 0.2:
            return camera
        return replace(
            camera,
            shift=sometimes(0.35, 0.1, 0.7),
            blur=sometimes(0.3, 0.3, 1.0),
            soft=sometimes(0.2, 0.3, 0.7),
            coarse=sometimes(0.2, 1.1, 2, otherwise=1),
            sharpen=sometimes(0.25, 0.2, 1),
            jpeg=sometimes(0.45, 72, 98),
            sampling=int(rng.choice([420, 420, 422, 444])),
        )

    @classmethod
    def parse(cls, text: str, seed: int) -> "Camera":
        """From `random`, or from faults such as `jpeg=90,shift=0.5`."""
        if text.strip().lower() == "random":
            return cls.random(np.random.default_rng([seed, 5]))
        faults = {}
        for part in text.split(","):
            name, _, value = (word.strip().lower() for word in part.partition("="))
            require_choice("Each fault of `camera`", name, [field.name for field in fields(cls)][:-1])
            try:
                faults[name] = float(value)
            except ValueError:
                raise SettingError(
                    f"`camera` takes faults such as jpeg=90,shift=0.5, not '{part}'."
                ) from None
        return cls(**faults, seed=seed)

    def photograph(self, scene: Floats, rng: np.random.Generator, shaded: Floats | None = None) -> Floats:
        """The picture of a gamma-coded `scene` (rows, columns, bands) that starts with red, green and blue.

        White is 1, and only JPEG clips there. `shaded` is 1 under the cloud, or else a random half is.
        """
        rows, columns = scene.shape[:2]
        picture = self._lit(scene, rng, shaded)
        if self.shift:
            picture = self._shifted(picture)
        if self.soft:
            softened = np.asarray(cv2.GaussianBlur(picture, (0, 0), self.soft), np.float32)
            softened[..., 1] = picture[..., 1]
            picture = softened
        if self.blur:
            picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), self.blur))
        if self.coarse > 1:
            size = (max(round(columns / self.coarse), 1), max(round(rows / self.coarse), 1))
            picture = resized(picture, size, cv2.INTER_AREA)
        if self.noise:
            picture += np.float32(self.noise) * rng.standard_normal(picture.shape, np.float32)
        if self.sharpen:
            picture += np.float32(self.sharpen) * (picture - cv2.GaussianBlur(picture, (0, 0), 0.8))
        if self.jpeg:
            picture[..., :3] = self._compressed(picture[..., :3])
        if self.coarse > 1:
            picture = resized(picture, (columns, rows), cv2.INTER_LINEAR)
        return np.maximum(picture, 0)

    def _lit(self, scene: Floats, rng: np.random.Generator, shaded: Floats | None) -> Floats:
        if self.shadow:
            shaded = _random_half(scene.shape[:2], rng) if shaded is None else shaded
            scene = scene * np.exp2(np.float32(-_SHADOW_STOPS * self.shadow / GAMMA) * shaded)[..., None]
        if self.haze:
            scene = (np.float32(1 - self.haze) * scene**GAMMA + np.float32(self.haze)) ** (1 / GAMMA)
        gains = np.full(scene.shape[2], 2 ** (self.stops / GAMMA), np.float32)
        gains[:3] *= (1 - self.cast, 1, 1 + self.cast)
        return np.ascontiguousarray(scene * gains, np.float32)

    def _shifted(self, picture: Floats) -> Floats:
        rng = np.random.default_rng(self.seed)
        for band in (0, *range(2, picture.shape[2])):
            angle = rng.uniform(0, 2 * np.pi)
            move = np.array([[1, 0, self.shift * np.cos(angle)], [0, 1, self.shift * np.sin(angle)]])
            picture[..., band] = cv2.warpAffine(
                picture[..., band],
                move,
                picture.shape[1::-1],
                flags=cv2.INTER_CUBIC if self.seed % 2 else cv2.INTER_LINEAR,
                borderMode=cv2.BORDER_REFLECT,
            )
        return picture

    def _compressed(self, colours: Floats) -> Floats:
        sampling = _COLOUR_SAMPLINGS[int(self.sampling)]
        options = [cv2.IMWRITE_JPEG_QUALITY, round(self.jpeg), cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
        stored = (255 * colours[..., ::-1] + 0.5).clip(0, 255).astype(np.uint8)
        decoded = cv2.imdecode(cv2.imencode(".jpg", stored, options)[1], cv2.IMREAD_COLOR_RGB)
        return np.asarray(decoded, np.float32) / np.float32(255)


def resized(picture: Floats, size: tuple[int, int], interpolation: int) -> Floats:
    """A picture (rows, columns, any number of bands) at `size` (columns, rows)."""
    parts = [picture[..., first : first + 4] for first in range(0, picture.shape[2], 4)]
    planes = [cv2.resize(part, size, interpolation=interpolation) for part in parts]
    return np.asarray(np.dstack(planes), np.float32)


def _random_half(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """1 on one side of a straight edge, which may be hard or soft."""
    rows, columns = np.indices(shape, np.float32, sparse=True)
    angle = rng.uniform(0, 2 * np.pi)
    beyond_px = (rows - rng.uniform(0, shape[0])) * np.sin(angle)
    beyond_px = beyond_px + (columns - rng.uniform(0, shape[1])) * np.cos(angle)
    return np.asarray((0.5 + beyond_px / 10 ** rng.uniform(0, 1.7)).clip(0, 1), np.float32)
