"""Generated tissue microarrays, whose every core is known."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class ArraySpec:
    """Lengths are in pitches, and the faults of cores are shares of them."""

    rows: int = 5
    columns: int = 7
    radius: int = 24
    """In pixels."""
    spacing: float = 1.4
    """The pitch, in diameters."""
    stretch: float = 1
    """How much farther apart the rows are."""
    degrees: float = 0
    shear: float = 0
    bend: float = 0
    jitter: float = 0.02
    missing: float = 0
    shifted: float = 0
    torn: float = 0
    pale: float = 0
    empty_row: bool = False
    lost_corner: bool = False
    sector_gap: float = 0
    orientation_core: bool = False
    debris: int = 0
    tint: float = 0
    noise: float = 1


@dataclass(frozen=True)
class Array:
    pixels: np.ndarray
    centres: dict
    """Of the tissue of each core that is there, by its row and column."""


def random_spec(rng, hard):
    """`hard` adds all the other faults to missing, shifted and torn cores."""
    usual = {
        "rows": int(rng.integers(4, 13)),
        "columns": int(rng.integers(5, 17)),
        "radius": int(rng.integers(12, 32)),
        "spacing": rng.uniform(1.2, 1.8),
        "degrees": rng.uniform(-4, 4),
        "jitter": rng.uniform(0.01, 0.05),
        **{name: rng.uniform(0.05, 0.2) for name in ("missing", "shifted", "torn")},
    }
    others = {
        "spacing": rng.uniform(1.0, 1.8),
        "stretch": rng.choice([1, rng.uniform(1, 1.3)]),
        "degrees": rng.uniform(-12, 12),
        "shear": rng.uniform(-0.1, 0.1),
        "bend": rng.uniform(-0.6, 0.6),
        "missing": rng.uniform(0.05, 0.3),
        "pale": rng.uniform(0, 0.3),
        **{name: rng.random() < 0.3 for name in ("empty_row", "lost_corner", "orientation_core")},
        "sector_gap": rng.choice([0, 0, rng.uniform(0.3, 0.65)]),
        "debris": int(rng.integers(0, 25)),
        "tint": rng.uniform(0, 30),
        "noise": rng.uniform(0, 4),
    }
    return ArraySpec(**usual | (others if hard else {}))


def generate_array(spec, seed, tissues=()):
    """`tissues` are square pictures of one core each, as the share of light that they let pass."""
    rng, pitch = np.random.default_rng(seed), 2 * spec.radius * spec.spacing
    places = _places(spec, rng)
    steps = np.array(list(places.values()))
    x, y = (steps - steps.mean(0)).T
    wave = rng.uniform(1.5, 3)
    x, y = (
        x + spec.shear * y + 0.5 * spec.bend * (y / max(3, y.max())) ** 2,
        y * spec.stretch + spec.bend * np.cos(wave * x / max(4, x.max())) / 2,
    )
    turned = (x + 1j * y) * np.exp(1j * np.radians(spec.degrees))
    turned += spec.jitter * (rng.normal(size=len(x)) + 1j * rng.normal(size=len(x)))
    slid = rng.uniform(0.15, 0.33, len(x)) * np.exp(2j * np.pi * rng.random(len(x)))
    turned += slid * (rng.random(len(x)) < spec.shifted)
    centres = np.column_stack([turned.real, turned.imag]) * pitch
    centres += rng.uniform(1.2, 2.5, 2) * pitch - centres.min(0)
    width, height = (centres.max(0) + rng.uniform(1.2, 2.5, 2) * pitch).astype(int)
    light, known = np.ones((height, width, 3), np.float32), {}
    for place, centre in zip(places, centres, strict=True):
        passed, kept = _core(spec, rng, tissues)
        left, top = (centre - len(kept) / 2).astype(int)
        light[top : top + len(kept), left : left + len(kept)] *= passed
        known[place] = np.add(np.argwhere(kept).mean(0)[::-1], (left, top))
    known.pop(None, None)
    for _ in range(spec.debris):
        at, size = rng.integers((width, height)), rng.uniform(0.04, 0.3, 2) * spec.radius
        size = size * (6, 0.2) if rng.random() < 0.2 else size
        colour = rng.uniform(0.2, 0.8) * rng.uniform(0.85, 1, 3)
        cv2.ellipse(light, (at.tolist(), (2 * size).tolist(), rng.uniform(0, 180)), colour, -1)
    slope = np.linspace(0, rng.uniform(0, 0.5), width, dtype=np.float32)[:, None]
    glass = 245 - spec.tint * (rng.uniform(0.3, 1, 3).astype(np.float32) + slope)
    pixels = light * glass + spec.noise * rng.standard_normal(light.shape, np.float32)
    return Array(pixels.clip(0, 255).round().astype(np.uint8), known)


def _places(spec, rng):
    """Each line at an edge keeps two cores, since nothing could show a line that is all gone."""
    there = rng.random((spec.rows, spec.columns)) >= spec.missing
    if spec.empty_row:
        there[rng.integers(1, spec.rows - 1)] = False
    if spec.lost_corner:
        there[:: rng.choice([1, -1]), :: rng.choice([1, -1])][:2, :2] = False
    for edge in (there[0], there[-1], there[:, 0], there[:, -1]):
        while edge.sum() < 2:
            edge[rng.integers(len(edge))] = True
    places = {
        (row, column): (
            column + spec.sector_gap * (column >= spec.columns // 2),
            row + spec.sector_gap * (row >= spec.rows // 2) * (not spec.empty_row),
        )
        for row, column in np.argwhere(there).tolist()
    }
    if spec.orientation_core:
        away = -rng.uniform(1, 2.2)
        places[None] = [(away, 0), (0, away), (away, away), (away, 0.5)][rng.integers(4)]
    return places


def _core(spec, rng, tissues):
    side, radius = 3 * spec.radius, spec.radius * rng.uniform(0.92, 1.05)
    y, x = (np.mgrid[:side, :side] - side / 2).astype(np.float32) / radius
    angle, fault = rng.uniform(0, 2 * np.pi), rng.integers(3) if rng.random() < spec.torn else -1
    along = x * np.cos(angle) + y * np.sin(angle)
    along += 0.08 * np.sin(5 * (y * np.cos(angle) - x * np.sin(angle)))
    kept = np.ones_like(x, bool)
    if fault == 0:  # Half of it is gone.
        kept = along > rng.uniform(-0.3, 0.15)
    elif fault == 1:  # Its halves have drifted apart.
        drift = rng.uniform(0.08, 0.25)
        kept = np.abs(along) > drift
        x, y = (v - drift * np.sign(along) * f(angle) for v, f in ((x, np.cos), (y, np.sin)))
    elif fault == 2:  # It is in pieces.
        kept = (np.abs(along) > 0.12) & (np.abs(y * np.cos(angle) - x * np.sin(angle) - 0.2) > 0.12)
    kept &= np.hypot(x, y) < 1
    if len(tissues):
        tissue = tissues[rng.integers(len(tissues))]
        tissue = cv2.resize(tissue, (2 * spec.radius,) * 2, interpolation=cv2.INTER_AREA)
        at = [((v + 1) * spec.radius).astype(np.float32) for v in (x, y)]
        passed = cv2.remap(tissue, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    else:
        grain = cv2.GaussianBlur(rng.standard_normal((side, side), np.float32), (0, 0), 1.2)
        stain = [(0.3, 0.28, 0.12), (0.25, 0.4, 0.55)][rng.integers(2)]
        passed = 1 - (1 + 2 * grain).clip(0, 1.7)[..., None] * np.float32(stain)
        passed = passed**0.2 if rng.random() < spec.pale else passed
    return np.where(kept[..., None], passed, 1), kept


def pasted_array(seed, pictures=(), shape=None, glass=None):
    """Discs cut from uint8 `pictures`, or of one flat colour, laid opaquely on grey glass."""
    rng = np.random.default_rng(seed)
    rows, columns = shape or (rng.integers(2, 7), rng.integers(3, 9))
    radius = int(rng.integers(20, 110))
    pitch, margin = 2 * radius * rng.uniform(1.15, 1.7), radius * rng.uniform(1.3, 3)
    size = [int((lines - 1) * pitch + 2 * margin) for lines in (rows, columns)]
    pixels = np.full((*size, 3), glass or rng.uniform(215, 255), np.float32)
    pixels += rng.choice([0, 2, 6]) * rng.standard_normal(pixels.shape, np.float32)
    y, x = np.mgrid[-radius:radius, -radius:radius] / radius
    spec, known = ArraySpec(rows=rows, columns=columns, missing=0.12), {}
    for place in _places(spec, rng):
        shift = rng.uniform(-1, 1, 2) * (0.28 if rng.random() < 0.2 else 0.06) * radius
        top, left = (np.multiply(place, pitch) + margin - radius + shift).astype(int)
        kept = np.hypot(x, y) < 1
        if rng.random() < 0.15:
            angle = rng.uniform(0, 2 * np.pi)
            kept &= x * np.cos(angle) + y * np.sin(angle) > rng.uniform(-0.5, 0)
        tissue = np.broadcast_to(rng.uniform(110, 200, 3), (*kept.shape, 3))
        if len(pictures):
            picture = pictures[rng.integers(len(pictures))]
            side = min(*picture.shape[:2], 400)
            a, b = (rng.integers(length - side + 1) for length in picture.shape[:2])
            crop = picture[a : a + side, b : b + side]
            tissue = cv2.resize(crop, kept.shape, interpolation=cv2.INTER_AREA)
        pixels[top : top + 2 * radius, left : left + 2 * radius][kept] = tissue[kept]
        known[place] = np.add(np.argwhere(kept).mean(0)[::-1], (left, top))
    return Array(pixels.clip(0, 255).round().astype(np.uint8), known)


def rightly_placed(array, cores):
    """The places whose tissue lies in the core that was given that place."""
    found = {core.place: core for core in cores if not core.is_missing}
    return {
        place
        for place, centre in array.centres.items()
        if (core := found.get(place)) and np.hypot(*(centre - (core.x, core.y))) < 0.7 * core.radius
    }
