"""Names in other scripts, in reports. The font is made here, for letters that others lack."""

import shutil
import subprocess

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from dubito.reports import fonts
from dubito.reports.drawing import draw_plot, draw_table
from dubito.reports.figures import FigureTable, Plot, Series
from dubito.reports.lines import clipped, width_of, wrapped
from dubito.reports.pages import new_page, write
from dubito.service.exchange.exports import save_case_report
from dubito.service.session import Session

pytestmark = pytest.mark.filterwarnings("error:Glyph .* missing")
SHOWN, UNKNOWN = "\U00030123", "\U00030124"
"""Two of the rarest Chinese characters."""


@pytest.fixture(autouse=True)
def _newly_installed_font(tmp_path, monkeypatch):
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    pen.lineTo((500, 800))
    pen.lineTo((900, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "letter"], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(SHOWN): "letter"})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupNameTable({"familyName": "Rare", "styleName": "Regular", "psName": "Rare"})
    font.setupOS2()
    font.setupPost()
    font.save(tmp_path / "rare.ttf")
    (tmp_path / "damaged.ttf").write_bytes(b"no font")
    manager = font_manager.fontManager
    own = [entry for entry in manager.ttflist if "mpl-data" in entry.fname]
    monkeypatch.setattr(manager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: map(str, tmp_path.glob("*.ttf")))
    forget_fonts()
    yield
    forget_fonts()


def forget_fonts():
    for cached in (fonts._families, fonts._family_of, fonts._letters):
        cached.cache_clear()


def page_with(name):
    page = new_page()
    write(page, write(page, 0.9, name, bold=True), f"Study: {name}")
    draw_table(page.add_axes((0.1, 0.5, 0.8, 0.2)), FigureTable(["", name], [[name, "1"]]))
    series = Series("line", "good", name, [0, 1], [0, 1])
    draw_plot(page.add_axes((0.1, 0.1, 0.5, 0.2)), Plot(name, name, [series]))
    fonts.choose_fonts(page)
    return page


@pytest.mark.parametrize("suffix", ["pdf", "png"])
def test_a_name_is_drawn_with_a_font_that_has_it(tmp_path, suffix):
    page = page_with(f"Некроз {SHOWN}")
    page.savefig(tmp_path / f"page.{suffix}")
    said = [text.get_text() for text in page.texts]
    assert f"Некроз {SHOWN}" in said and fonts.NO_FONT not in said


def test_a_letter_that_no_font_has_is_given_by_number_and_explained(tmp_path):
    page = page_with(f"{SHOWN}{UNKNOWN}\ufe00")
    page.savefig(tmp_path / "page.pdf")
    said = [text.get_text().replace("\ufe00", "") for text in page.texts]
    assert f"{SHOWN}[U+30124]" in said and fonts.NO_FONT in said


def test_wide_letters_are_wrapped_and_cut_by_their_width():
    assert wrapped(SHOWN * 12, 10) == [SHOWN * 5, SHOWN * 5, SHOWN * 2]
    (line,) = wrapped(f"Study: {SHOWN * 40}", 20, max_lines=1)
    assert line.startswith(f"Study: {SHOWN}") and line.endswith("…") and width_of(line) <= 20
    assert (clipped(SHOWN * 9, 7), clipped("short", 7)) == (SHOWN * 3 + "…", "short")


def test_a_case_s_report_shows_its_patient_s_name(counted_folder, tmp_path):
    with Session.open(counted_folder) as session:
        session.study.slides.assign(1, SHOWN * 30, "")
        save_case_report(session, session.study.slides.get(1), tmp_path / "case.pdf")
    if not shutil.which("pdffonts"):
        pytest.skip("needs pdffonts, of Poppler")
    listed = subprocess.run(["pdffonts", tmp_path / "case.pdf"], capture_output=True, text=True)
    assert "Rare" in listed.stdout and "LastResort" not in listed.stdout
