"""The baseline: scikit-image's multiscale features and a random forest, as in ilastik."""

import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

MAX_PIXELS = 100_000
"""Labelled pixels are drawn down to this many, evenly from the images."""


def features(pixels):
    """Intensity, edges and texture at scales of 1 to 16 pixels, on every core."""
    rgb = np.broadcast_to(pixels, (*pixels.shape[:2], 3)) / np.float32(255)
    return multiscale_basic_features(rgb, sigma_min=1, sigma_max=16, channel_axis=-1)


class Forest:
    def __init__(self, labelled, count, seed):
        """`labelled` yields `count` pairs of features and class rasters, negative if unlabelled."""
        rng, rows, classes = np.random.default_rng(seed), [], []
        for found, label in labelled:
            places = rng.permutation(np.flatnonzero(label >= 0))[: MAX_PIXELS // count]
            rows.append(found.reshape(label.size, -1)[places])
            classes.append(label.ravel()[places])
        self._trees = RandomForestClassifier(max_depth=12, n_jobs=-1, random_state=seed)
        self._trees.fit(np.concatenate(rows), np.concatenate(classes))

    def predict(self, found):
        return self._trees.predict(found.reshape(-1, found.shape[2])).reshape(found.shape[:2])
