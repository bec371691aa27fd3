"""The last survey of each slide, as a disposable cache."""

from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import shapely

from dubito.quantify.audit.grid import SlideSurvey
from dubito.saving import replacing
from dubito.study.cases.detections import packed, unpacked


class SurveyCache:
    """What cannot be written or read is worked out again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, slide_id: int, key: str) -> SlideSurvey | None:
        """None unless it was put with this key."""
        with suppress(OSError, RuntimeError, ValueError, EOFError, KeyError, BadZipFile):
            arrays = unpacked(self._path(slide_id).read_bytes())
            if arrays["key"] == key:
                region = shapely.from_wkb(arrays["region"].tobytes())
                boxes, dots, patches = (arrays[name] for name in ("boxes", "dots", "patches"))
                return SlideSurvey(region, boxes, dots, patches, float(arrays["downsample"]))
        return None

    def put(self, slide_id: int, key: str, survey: SlideSurvey) -> None:
        arrays = {
            "key": np.array(key),
            "region": np.frombuffer(survey.region.wkb, np.uint8),
            "boxes": survey.boxes,
            "dots": survey.dots,
            "patches": survey.patches,
            "downsample": np.array(survey.downsample),
        }
        with suppress(OSError), replacing(self._path(slide_id)) as unfinished:
            unfinished.write_bytes(packed(arrays))

    def _path(self, slide_id: int) -> Path:
        return self._folder / f"{slide_id}.survey"
