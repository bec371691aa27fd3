import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from dubito_app.viewer.pyramid import on_whole_pixels


def test_neighbouring_tiles_leave_no_seam_where_their_edge_halves_a_pixel():
    tile, screen = (QImage(*size, QImage.Format.Format_RGB32) for size in ((512, 8), (400, 4)))
    tile.fill(0xFFFFFF)
    for zoom in np.random.default_rng(0).uniform(0.5, 8, 300):
        screen.fill(0)
        with QPainter(screen) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.translate(200.5 - 2048 * zoom, 0)
            painter.scale(zoom, zoom)
            for left in (1536, 2048):
                painter.drawImage(on_whole_pixels(QRectF(left, 0, 512, 8), painter), tile)
        assert all(screen.pixelColor(x, 1).red() for x in range(197, 204))
