"""Values come back from the wire as they went in, and damaged ones are refused."""

from dataclasses import replace
from pathlib import Path

import msgpack
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from dubito.editing.draft import Patch
from dubito.errors import DubitoError
from dubito.study.labels.stored_drafts import DraftState
from dubito.study.records import Item, TeamMessage
from dubito.team import wire
from dubito.team.endpoints import USE_CASES
from dubito.team.invitation import Invitation

IDS, NUMBERS = st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False, allow_subnormal=False)
INVITATION = Invitation("ward-7.example", 8731, "f" * 43, "t-_" + "T" * 40)


def round_trip(value, kind):
    return wire.decode(wire.encode(value), kind)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", ">u2", "u4", "i8", "f2", "f8"])
@pytest.mark.parametrize("shape", [(), (0, 3), (5, 4, 3)])
def test_an_array_keeps_its_values_shape_and_type(dtype, shape):
    array = np.asarray(np.random.default_rng(0).uniform(0, 200, shape), dtype)
    for sent in (array, array.T):
        back = round_trip(sent, np.ndarray)
        assert (back.dtype, back.shape, back.tobytes()) == (sent.dtype, sent.shape, sent.tobytes())


def test_rows_and_shapes_come_back_the_same():
    rows = np.array([(1, 2.5, (3, 4))], [("id", "u4"), ("x", "f2"), ("box", "i2", 2)])
    back = round_trip(rows, np.ndarray)
    assert back.dtype == rows.dtype and np.array_equal(back, rows)
    ring = shapely.box(0, 0, 9.1, 9) - shapely.box(2, 2, 3, 3)
    assert round_trip(ring, shapely.Geometry).equals_exact(ring, 0)


@given(
    st.builds(TeamMessage, item_id=st.none() | IDS, spot=st.none() | st.tuples(NUMBERS, NUMBERS)),
    st.builds(
        DraftState,
        **dict.fromkeys(("amends_id", "version_id", "applied", "anchor"), IDS),
        seconds=NUMBERS,
        merges=st.dictionaries(IDS, IDS),
        proposal=st.none() | st.binary(),
        patches=st.lists(st.builds(Patch, IDS, IDS, st.binary())),
    ),
)
def test_records_come_back_equal(message, draft):
    assert round_trip((message, draft), tuple[TeamMessage, DraftState]) == (message, draft)


def test_an_item_travels_without_its_path_and_no_other_path_can(study):
    item = study.items.get(1)
    back = round_trip(item, Item)
    assert back.name == item.name and back.path == Path("/", item.name)
    assert replace(back, image=item.image) == item
    with pytest.raises(TypeError, match="cannot be sent"):
        wire.encode([item.path])


def test_every_use_case_has_types_that_the_wire_can_check():
    for use_case in USE_CASES.values():
        taken = (parameter.annotation for parameter in use_case.signature.parameters.values())
        for kind in (*taken, use_case.signature.return_annotation):
            assert wire.adapter_for(kind).pydantic_complete, use_case.name


def test_damage_is_refused_or_gives_a_value_of_the_type(monkeypatch):
    rng, rows = np.random.default_rng(0), np.zeros(2, [("id", "u4"), ("box", "i2", 2)])
    value, kind = (
        ([rows, np.eye(2)], shapely.Point(1, 2)),
        tuple[list[np.ndarray], shapely.Geometry],
    )
    packed, refused = np.frombuffer(msgpack.packb(value, default=wire._plain), np.uint8), 0
    for _ in range(2000):
        damaged = packed.copy()
        damaged[rng.integers(len(packed), size=2)] = rng.integers(256, size=2)
        monkeypatch.setattr(msgpack, "packb", lambda *_, content=damaged, **__: content.tobytes())
        try:
            assert isinstance(round_trip(None, kind)[1], shapely.Geometry)
        except wire.MalformedError:
            refused += 1
    assert refused > 500


@pytest.mark.parametrize(
    "pasted",
    [
        "{}",
        "\ufeff {}\r\n",
        "Hello,\n\nhere is yours: “{}”. Thanks",
        "<{}>",
    ],
)
@pytest.mark.parametrize("line_end", ["", "\r\n", "\n> "])
def test_an_invitation_is_read_as_mail_passes_it_on(pasted, line_end):
    text = INVITATION.text
    assert Invitation.read(pasted.format(text[:60] + line_end + text[60:])) == INVITATION
    with pytest.raises(DubitoError, match="not whole"):
        Invitation.read(text[:-1])
