import math
import re

import pytest

import gtn
from gtn.grammars import lexicon
from languages import all_texts, score, scores


def accepted(grammar, longest=5):
    """Each accepted text, with the log of its number of paths."""
    texts = all_texts(grammar.isymbols, longest)
    return {text: total for text, total in zip(texts, scores(grammar, texts), strict=True) if total > -math.inf}


def test_each_word_has_one_path_and_half_a_word_has_none():
    assert accepted(lexicon(["ab", "abba", "b", "ab", " b "], "ab")) == {"ab": 0, "abba": 0, "b": 0}


def test_a_delimiter_joins_words():
    found = accepted(lexicon(["a", "ab b", "b|a"], "ab|", delimiter="|"))
    assert found == {text: 0 for text in all_texts("ab|", 5) if re.fullmatch(r"(a|ab|b)(\|(a|ab|b))*", text)}


def test_without_a_delimiter_an_entry_may_hold_spaces():
    assert accepted(lexicon(["a b"], "ab ")) == {"a b": 0}


def test_a_file_as_people_save_it(tmp_path):
    (tmp_path / "words.txt").write_bytes("\ufeffAb \r\n\r\n\te\u0301\r\nab".encode())
    assert accepted(lexicon(tmp_path / "words.txt", "abé"), 3) == {"ab": 0, "é": 0}
    assert accepted(lexicon(str(tmp_path / "words.txt"), "ABÉ"), 3) == {"AB": 0, "É": 0}


def test_case_is_kept_where_the_symbols_have_both():
    assert accepted(lexicon(["Aa"], "aA")) == {"Aa": 0}


def test_symbols_with_long_names():
    assert score(lexicon(["HH AY", "AY"], ["HH", "AY"]), ["HH", "AY"]) == 0
    assert score(lexicon(["ab"], ["<pad>", "<s>", "</s>", "A", "B"]), "AB") == 0


def test_words_that_cannot_be_spelled_are_counted():
    with pytest.warns(UserWarning, match="2 of the 3 words .* 'cab' needs 'c'"):
        assert accepted(lexicon(["ab", "cab", "x"], "ab")) == {"ab": 0}


@pytest.mark.parametrize(
    ("words", "delimiter", "message"),
    [
        (["ab\t12"], None, r"No word of the list can be spelled: .* needs '\\t'"),
        ([" "], None, "no words"),
        ([7], None, "not text"),
        (None, None, "as a list"),
        ("absent.txt", None, "absent.txt cannot be read"),
        (["ab"], " ", "delimiter ' ' is not among the symbols"),
    ],
)
def test_faults_are_named(words, delimiter, message):
    with pytest.raises(gtn.GTNError, match=message):
        lexicon(words, "ab", delimiter=delimiter)
