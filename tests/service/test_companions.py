from types import SimpleNamespace

from dubito.images.alignment import Alignment
from dubito.service.viewing.placements import companions, next_companion
from dubito.study.study import Study

SLIDES = [
    SimpleNamespace(id=number, part="", patient=words[0].strip(), marker=words[1:])
    for number, words in enumerate(["AER", "AER", "APR", "AHER2", "BPR", "BHER2", "BER", " ER"])
]


def test_the_slide_beside_is_the_same_patient_s_unless_a_person_chose_another():
    def beside(slide, *earlier):
        found = next_companion(SLIDES[slide], SLIDES, tuple(SLIDES[k] for k in earlier) or None)
        return found and found.id

    assert [slide.id for slide in companions(SLIDES[0], SLIDES)][:4] == [2, 3, 1, 4]
    assert beside(0) == 2
    assert beside(6, 0, 3) == 5, "the same marker as before"
    assert beside(5, 0, 3) == 6, "the same two markers"
    assert beside(3, 0, 3) == 0, "they change places"
    assert beside(7, 0, 3) is None
    assert beside(6, 0, 7) == 7, "a control stays"


def test_an_alignment_is_kept_from_both_sides_and_a_reader_s_is_not_stored(study):
    alignment = Alignment(here=(1, 2), there=(3, 4), degrees=30, pixel_ratio=2)
    study.placements.set_alignment(2, 1, alignment)
    for _ in range(2):
        with Study(study.folder, writable=False) as reader:
            assert reader.placements.alignment(2, 1) == alignment
            assert reader.placements.alignment(1, 2) == alignment.reversed()
            reader.placements.set_alignment(1, 2, None)
            assert reader.placements.alignment(2, 1) is None
