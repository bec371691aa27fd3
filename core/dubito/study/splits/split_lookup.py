"""How a pack keeps its patients' splits and forgets the patients.

It is a Bloomier filter: a key picks three random-looking digits, whose sum gives a split. The keys
that it was built from get theirs, and any other gets one by the usual shares. So no answer tells
whether a patient was in the study.
"""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from dubito.study.vocabulary import Split

_SPLIT_OF_DIGIT = (*[Split.TRAIN] * 7, Split.TUNE, Split.AUDIT, Split.AUDIT)
_BASE = len(_SPLIT_OF_DIGIT)
_SALT_BYTES = 16
_MIN_ROW = 100
_ROW_PER_KEY = 0.45
"""Three rows of more than 0.41 digits for each key can nearly always be solved."""


@dataclass(frozen=True)
class SplitLookup:
    content: bytes
    """A salt, and then three rows of digits."""

    @classmethod
    def of(cls, splits: Mapping[str, Split]) -> Self:
        count = 3 * (_MIN_ROW + round(_ROW_PER_KEY * len(splits)))
        order = None
        while order is None:
            digits = bytes(secrets.randbelow(_BASE) for _ in range(count))
            blank = cls(secrets.token_bytes(_SALT_BYTES) + digits)
            places = {key: blank._places(key) for key in splits}
            order = _solving_order(places)
        content = bytearray(blank.content)
        for key, own in order:
            wanted = secrets.choice([k for k in range(_BASE) if _SPLIT_OF_DIGIT[k] == splits[key]])
            others = sum(content[place] for place in places[key] if place != own)
            content[own] = (wanted - others) % _BASE
        return cls(bytes(content))

    def split(self, key: str) -> Split:
        return _SPLIT_OF_DIGIT[sum(self.content[place] for place in self._places(key)) % _BASE]

    def _places(self, key: str) -> list[int]:
        digest = hashlib.sha256(self.content[:_SALT_BYTES] + key.encode()).digest()
        length = (len(self.content) - _SALT_BYTES) // 3
        return [
            _SALT_BYTES + row * length + int.from_bytes(digest[row::3]) % length for row in range(3)
        ]


def _solving_order(places: Mapping[str, list[int]]) -> list[tuple[str, int]] | None:
    """Each key with a place that no key before it uses, or None if there is no such order."""
    users = defaultdict(set)
    for key, three in places.items():
        for place in three:
            users[place].add(key)
    waiting, order = list(users), []
    while waiting:
        if len(users[own := waiting.pop()]) == 1:
            (key,) = users[own]
            order.append((key, own))
            for place in places[key]:
                users[place].remove(key)
                waiting.append(place)
    return order[::-1] if len(order) == len(places) else None
