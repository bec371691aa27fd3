"""One figure for how well objects were found."""

import numpy as np

from dubito.metrics.objects import object_f1s


def object_f1(predicted, label, least_iou=0.5):
    return float(object_f1s(predicted, label, np.array([least_iou]))[0])
