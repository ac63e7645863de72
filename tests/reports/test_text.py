import html
import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpiclope.core import text


@given(st.text(st.characters(max_codepoint=0xFFFF)))
def test_printable_text_is_one_line_without_controls(name):
    shown = text.printable(name)
    assert len(shown.encode().decode().splitlines()) <= 1
    assert not {unicodedata.category(c) for c in shown} & {"Cc", "Cs"}


def test_controls_are_spelled_out_and_other_text_is_kept():
    assert text.printable("a\x1b[2J\r\n\x9b\u202eb") == r"a\x1b[2J\r\n\x9b\u202eb"
    assert text.printable("crème 豆腐 می\u200cخ a\\b") == "crème 豆腐 می\u200cخ a\\b"


@given(st.text("<>&\"' ;a#1"))
def test_html_reads_back_as_the_same_text(name):
    escaped = text.for_html(name)
    assert not re.search("[<>\"']", escaped)
    assert html.unescape(escaped) == name


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\t1", "\r1", "-", "-1\n=2"])
def test_formulas_are_guarded(cell):
    assert text.for_spreadsheet(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["-1", "+2.5", "-1e-3", "a=b", "007", ""])
def test_numbers_and_words_are_left_alone(cell):
    assert text.for_spreadsheet(cell) == cell


@given(st.text("=+-@ \t\r\n\f\v\xa0.1ea", max_size=5))
def test_arrow_reads_the_patterns_as_python_does(cell):
    formula, number = (
        pc.match_substring_regex(pa.scalar(cell), p).as_py() for p in (text.FORMULA, text.NUMBER)
    )
    assert (formula and not number) == (text.for_spreadsheet(cell) != cell)


def test_shortening_keeps_both_ends():
    assert text.shorten("stalk-surface-above-ring=k", 12) == "stalk-…ing=k"
    assert text.shorten("odor=n", 6) == "odor=n"


def test_wide_and_combining_characters_are_measured_as_a_terminal_does():
    assert [text.display_width(name) for name in ("abc", "豆腐", "e\u0301")] == [3, 4, 1]
