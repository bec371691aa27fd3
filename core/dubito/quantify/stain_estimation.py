"""A slide's own white, stain colours and threshold, from a sample of its pixels."""

from dataclasses import replace

import numpy as np

from dubito.quantify.stains import Colour, Stains, chromaticity, density

_DENSITIES = 0.15, 1.2
"""Fainter pixels are mostly noise, and darker ones no longer follow the law of Beer and Lambert."""
_MIN_PIXELS = 200
_MIN_BLUE, _MIN_BROWN = 0.05, 0.16
_MIN_PURITY = 0.55
"""Of the chromaticity that the purest tenth of a stain's pixels reach."""

_MIN_COUNTERSTAIN = 0.1
_VISIBLE_SHARE = 0.25
"""Of the counterstain's density. Darker counterstain hides more DAB, and a scanner with more
contrast raises both."""
_MAX_HIDDEN, _MAX_GROUND, _MIN_VISIBLE = 0.12, 0.08, 0.08
"""Densities of DAB. The threshold therefore lies between 0.08 and the customary 0.2."""

_MAX_PINK_GLASS = 0.015
"""In density. A pinker white is the palest eosin of a field that shows no glass."""
_VIOLETS = 0.14, 0.2
"""How pink the usual haematoxylin is, and the most violet."""
_MAX_PINK_EXCESS = 0.05
_MAX_PINK_COUNTERSTAIN = 0.27
_MIN_CHROMOGEN_SHARE = 0.01


def estimate(rgb: np.ndarray) -> Stains:
    """From a sample (n, 3) of a slide's pixels.

    Haematoxylin is the direction of the blue pixels, whether they are cyan or violet, and DAB that
    of the brown ones. With too few, the usual vector stays: a negative slide is given no DAB.
    """
    brightness = np.minimum(np.minimum(rgb[:, 0], rgb[:, 1]), rgb[:, 2])
    low, high = np.percentile(brightness, [90, 99])
    usual = Stains(white=_colour(rgb[(brightness >= low) & (brightness <= high)].mean(0)))
    densities, white = density(rgb), density(np.array(usual.white))
    stained = _stained(densities - white)
    blueness, _ = chromaticity(stained)
    stains = replace(
        usual,
        haematoxylin=_purest(stained, blueness, _MIN_BLUE) or usual.haematoxylin,
        dab=_purest(stained, -blueness, _MIN_BROWN) or usual.dab,
        is_foreign=_is_foreign(densities, white),
    )
    return replace(stains, visible_dab=_visible_dab(stains.amounts(densities)))


def _stained(densities: np.ndarray) -> np.ndarray:
    strength = _lengths(densities)
    return densities.compress((strength > _DENSITIES[0]) & (strength < _DENSITIES[1]), axis=0)


def _lengths(densities: np.ndarray) -> np.ndarray:
    red, green, blue = np.square(densities).T
    return np.asarray(np.sqrt(red + green + blue))


def _purest(densities: np.ndarray, purity: np.ndarray, min_purity: float) -> Colour | None:
    own = purity > min_purity
    if own.sum() < _MIN_PIXELS:
        return None
    pure = densities.compress(own & (purity >= _MIN_PURITY * np.percentile(purity[own], 90)), 0)
    found = np.median(pure / _lengths(pure)[:, None], axis=0)
    return _colour(found / np.linalg.norm(found))


def _visible_dab(amounts: np.ndarray) -> float:
    """What the ground holds, and a share of the counterstain in well-stained nuclei."""
    haematoxylin, dab = amounts.T
    blue = haematoxylin[haematoxylin > np.maximum(_MIN_COUNTERSTAIN, 2 * dab)]
    counterstain = np.percentile(blue, 90) if len(blue) >= _MIN_PIXELS else 0
    ground = np.clip(np.median(dab), 0, _MAX_GROUND)
    hidden = min(_VISIBLE_SHARE * counterstain, _MAX_HIDDEN)
    return round(max(float(ground + hidden), _MIN_VISIBLE), 2)


def _is_foreign(densities: np.ndarray, white: np.ndarray) -> bool:
    """Whether what is not blue is pinker than any mixture of the counterstain and DAB."""
    red, green, blue = white
    glass = np.array([red, min(green, (red + blue) / 2 + _MAX_PINK_GLASS), blue])
    blueness, pinkness = chromaticity(_stained(densities - glass))
    is_blue = blueness > _MIN_BLUE
    enough = max(_MIN_PIXELS, _MIN_CHROMOGEN_SHARE * len(is_blue))
    violet = float(np.median(pinkness[is_blue])) if is_blue.sum() >= enough else 0
    if violet > _MAX_PINK_COUNTERSTAIN:
        return True
    if (~is_blue).sum() < enough:
        return False
    ends_blue, ends_pink = chromaticity(np.array([Stains.dab, Stains.haematoxylin]))
    mixed = np.interp(blueness, ends_blue, [ends_pink[0], np.clip(violet, *_VIOLETS)])
    return bool(np.median((pinkness - mixed)[~is_blue]) > _MAX_PINK_EXCESS)


def _colour(values: np.ndarray) -> Colour:
    red, green, blue = values.astype(float).round(3).tolist()
    return red, green, blue
