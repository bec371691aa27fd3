"""Opening an annotation file by its content."""

import json
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException, ElementTree

from dubito.errors import UnreadableFileError, explained_failures
from dubito.exchange.annotations import coco, imagej, labelme, qupath, slide_xml
from dubito.exchange.annotations.shapes import AnnotationFile, ImageAnnotations
from dubito.images.file_types import first_bytes

MAX_BYTES = 500_000_000
_MARKS_AND_BLANKS = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"


def is_annotation_file(path: Path) -> bool:
    with explained_failures():
        start = first_bytes(path)
    if start[128:] == b"DICM" or start.startswith(b"<DataObject"):
        return False
    return start.lstrip(_MARKS_AND_BLANKS).startswith((b"{", b"[", b"<", b"Iout", b"PK\x03\x04"))


def read_annotations(path: Path) -> AnnotationFile:
    with explained_failures():
        if path.stat().st_size > MAX_BYTES:
            raise UnreadableFileError(
                f"It is larger than {MAX_BYTES // 10**6} MB. Export it in parts."
            )
        start = first_bytes(path)
        if start.startswith(b"PK"):
            return AnnotationFile(path, "roi", imagej.read_roi_set(path))
        if start.startswith(b"Iout"):
            return AnnotationFile(path, "roi", imagej.read_roi(path.read_bytes()))
        read = _read_xml if start.lstrip(_MARKS_AND_BLANKS).startswith(b"<") else _read_json
        try:
            return AnnotationFile(path, *read(path.read_bytes()))
        except RecursionError as error:
            raise UnreadableFileError(
                "It is nested too deeply to be an annotation file."
            ) from error
        except KeyError as error:
            raise UnreadableFileError(f"An entry in it lacks its {error}.") from error


def _read_json(content: bytes) -> tuple[str, list[ImageAnnotations]]:
    try:
        document = json.loads(content)
    except UnicodeDecodeError as error:
        raise UnreadableFileError("It is not UTF-8 text. Save it again as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise UnreadableFileError(
            f"Its JSON is broken or cut short at line {error.lineno}."
        ) from error
    if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
        return "coco", coco.read_coco(document)
    if isinstance(document, dict) and "shapes" in document:
        return "labelme", labelme.read_labelme(document)
    if isinstance(document, list) or "type" in document:
        return "geojson", qupath.read_geojson(document)
    raise UnreadableFileError("It is JSON, but not QuPath GeoJSON, COCO or LabelMe.")


def _read_xml(content: bytes) -> tuple[str, list[ImageAnnotations]]:
    try:
        root = ElementTree.fromstring(content)
    except ParseError as error:
        raise UnreadableFileError(f"Its XML is broken or cut short ({error}).") from error
    except DefusedXmlException as error:
        raise UnreadableFileError(
            "Its XML defines entities, as no annotation file does."
        ) from error
    if root.tag == "ASAP_Annotations":
        return "asap", slide_xml.read_asap(root)
    if root.tag == "Annotations":
        return "aperio", slide_xml.read_imagescope(root)
    raise UnreadableFileError("It is XML, but not from ASAP or ImageScope.")
