"""What a file is, in terms that name no patient."""

from pathlib import Path

from dubito.exchange.annotations.reading import is_annotation_file, read_annotations
from dubito.images.files import open_image

_IMAGE_FACTS = ("kind", "width", "height", "channels", "frames", "levels", "mpp_x", "mpp_y")


def inspect_file(path: Path) -> dict[str, object]:
    if is_annotation_file(path):
        found = read_annotations(path)
        shapes = found.shapes
        areas: dict[str, float] = {}
        for shape in shapes:
            areas[shape.name] = areas.get(shape.name, 0) + shape.geometry.area
        return {
            "kind": found.kind,
            "object_count": len(shapes),
            "class_names": sorted({shape.class_name for shape in shapes if shape.class_name}),
            "unclassified": sum(shape.class_name is None for shape in shapes),
            "total_area": sum(areas.values()),
            "area_by_class": areas,
        }
    info = open_image(path).info
    facts = {name: getattr(info, name) for name in _IMAGE_FACTS}
    extras = {"modality": info.modality, "channel_names": [stain.name for stain in info.stains]}
    return facts | {name: value for name, value in extras.items() if value}
