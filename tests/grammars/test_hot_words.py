import random

import numpy as np
import pytest

import gtn
from gtn.grammars import hot_words
from languages import all_texts, is_deterministic, score, scores


def occurrences(part, whole):
    return sum(whole.startswith(part, at) for at in range(len(whole)))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("edge", ["", " "])
def test_every_occurrence_counts(seed, edge):
    chance = random.Random(seed)
    phrases = [text for text in all_texts("ab ", 4)[1:] if text == " ".join(text.split())]
    boosts = {phrase: chance.uniform(-2, 5) for phrase in chance.sample(phrases, chance.randint(1, 12))}
    grammar, texts = hot_words(boosts, "ab ", delimiter=edge or None), all_texts("ab ", 6)
    expected = [
        sum(boost * occurrences(edge + phrase + edge, edge + text + edge) for phrase, boost in boosts.items())
        for text in texts
    ]
    assert is_deterministic(grammar)
    np.testing.assert_allclose(scores(grammar, texts), expected, atol=1e-12)


def test_a_file_of_phrases(tmp_path):
    (tmp_path / "hot.txt").write_text("ab  ba\nAB BA\nba\n")
    assert score(hot_words(tmp_path / "hot.txt", "ABC|", boost=2.0, delimiter="|"), "C|AB|BA|BAC") == pytest.approx(4.0)


def test_phrases_of_whole_word_symbols():
    grammar = hot_words(["new york"], ["new", "york", "old"], boost=3.0)
    assert scores(grammar, [["old", "new", "york"], ["new", "old"]]) == pytest.approx([3.0, 0.0])


def test_a_phrase_earns_as_it_goes_so_that_a_beam_keeps_it():
    grammar = hot_words(["abab"], "ab", boost=4.0)
    assert grammar.scores[(grammar.src != grammar.dst) & (grammar.ilabels >= 0)].tolist() == [1.0] * 4


def test_a_boost_must_be_a_number():
    with pytest.raises(gtn.GTNError, match="boost of 'ab'"):
        hot_words({"ab": "high"}, "ab")
