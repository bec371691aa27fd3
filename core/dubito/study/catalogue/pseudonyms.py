"""Names that stand for a study and its images outside it. Only its secret leads back."""

import hmac

_IMAGE_DIGITS = 8


def keyed_digest(secret: bytes, purpose: str, value: object = "") -> str:
    """Hexadecimal. Digests for different purposes say nothing about each other."""
    return hmac.digest(secret, f"{purpose}\0{value}".encode(), "sha256").hex()


def image_pseudonyms(secret: bytes, last_id: int) -> dict[int, str]:
    """For every id so far, so that removing an image changes no other's name."""
    ids: dict[str, int] = {}
    for image_id in range(1, last_id + 1):
        digest = keyed_digest(secret, "image", image_id)
        lengths = range(_IMAGE_DIGITS, len(digest))
        ids[next(digest[:n] for n in lengths if digest[:n] not in ids)] = image_id
    return {image_id: f"image-{digits}" for digits, image_id in ids.items()}
