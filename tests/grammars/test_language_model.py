import math
import random

import numpy as np
import pytest

import gtn
from gtn.grammars import language_model, ngram, read_arpa, regex, weighted
from languages import TOY, Definition, all_texts, is_deterministic, random_model, score, scores

LN_10 = math.log(10)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "model.arpa").write_text(text)
        return tmp_path / "model.arpa"

    return save


def open_score(model, words, per_symbol):
    """An unknown word backs off all the way, and leaves only <unk> as the context."""
    unigrams = {word: model.log10[word,] for word in model.words}
    context, total = ("<s>",), 0.0
    for word in [*words, "</s>"]:
        if word in unigrams or word == "</s>":
            total, context = total + LN_10 * model.conditional(context, word), (*context, word)
            continue
        backoffs = sum(model.backoff.get(context[-n:], 0) for n in range(1, min(len(context) + 1, model.order)))
        total += LN_10 * (backoffs + unigrams.get("<unk>", min(unigrams.values()))) + per_symbol * len(word)
        context = ("<unk>",)
    return total


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("unknown", [None, -2.0])
def test_a_spelled_model_scores_the_words_of_each_text(saved, seed, unknown):
    path = saved(random_model(random.Random(seed), ["a", "ab", "aba", "bb", *["<unk>"] * (seed % 2)]))
    grammar = language_model(path, "ab ", weight=0.5, bonus=0.25, unknown_score=unknown)
    model, texts = Definition(path), [*all_texts("ab ", 5), "ab aba bb a a", "aba bab ab ab bb"]
    per_symbol = -math.inf if unknown is None else unknown
    expected = [0.5 * open_score(model, text.split(), per_symbol) + 0.25 * len(text.split()) for text in texts]
    assert is_deterministic(grammar)
    np.testing.assert_allclose(scores(grammar, texts), expected, atol=1e-11)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("unknown", [None, -2.0])
def test_a_model_of_characters_scores_each_symbol(saved, seed, unknown):
    path = saved(random_model(random.Random(seed), ["a", "b", "<space>", *["<unk>"] * (seed % 2)]))
    model, texts = Definition(path), all_texts("ABC|", 4)
    tokens = [["<space>" if c == "|" else c.lower() for c in text] for text in texts]
    expected = [open_score(model, each, -math.inf if unknown is None else unknown) for each in tokens]
    np.testing.assert_allclose(scores(language_model(path, "ABC|", unknown_score=unknown), texts), expected, atol=1e-11)


def test_with_no_delimiter_a_text_is_one_word():
    model = ngram(["ab ba", "ab"], 2)
    grammar = language_model(model, "ab", unknown_score=None)
    assert scores(grammar, ["ab", "abba"]) == pytest.approx([score(model, ["ab"]), -math.inf])


def test_words_of_one_letter_are_spelled_on_request(saved):
    assert score(language_model(saved(TOY), "ab ", spell=True), "a b") == pytest.approx(-2.3 * LN_10)
    assert score(language_model(saved(TOY), "ab "), "ab") == pytest.approx(-2.3 * LN_10)


def test_a_model_of_long_symbols():
    model = ngram(["HH AY", "AY"], 2)
    assert score(language_model(model, ["AY", "HH"]), ["HH", "AY"]) == pytest.approx(score(model, ["HH", "AY"]))


def test_words_that_fold_to_one_spelling_count_once():
    model = ngram(["Ab ab ab ba"], 1)
    grammar = language_model(model, "AB|")
    assert is_deterministic(grammar)
    assert score(grammar, "AB|BA") == pytest.approx(score(model, ["ab", "ba"]))


def test_weight_zero_changes_no_score():
    assert not scores(language_model(ngram(["ab ba"]), "ab ", weight=0), all_texts("ab ", 4)).any()


def test_a_lattice_is_rescored_exactly(rng):
    grammar, frames = language_model(ngram(["ab ba", "ab a"], 2), "ab "), rng.normal(size=(4, 3))
    texts = [text for text in all_texts("ab ", 4) if len(text) == 4]
    paths = [frames[range(4), list(map("ab ".index, text))].sum() for text in texts] + scores(grammar, texts)
    lattice = gtn.emissions(frames, symbols="ab ") @ grammar
    assert gtn.forward_score(lattice) == pytest.approx(np.logaddexp.reduce(paths))
    assert gtn.viterbi_path(lattice).text == texts[paths.argmax()]


def test_a_real_model_spelled_out(shared_data):
    path = shared_data / "language" / "hellongram.arpa"
    model, chance = Definition(path), random.Random(0)
    grammar = language_model(path, sorted(set("".join(model.words) + " ")))
    grams = [gram for gram in model.log10 if not {"<s>", "</s>"} & set(gram)]
    texts = [" ".join(word for gram in chance.choices(grams, k=3) for word in gram) for _ in range(200)]
    np.testing.assert_allclose(scores(grammar, texts), [model.score(text.split()) for text in texts])


def test_faults_are_named(size_limit):
    model = ngram(["ab ba cd"])
    with pytest.warns(UserWarning, match="1 of the 3 words of the model"):
        language_model(model, "ab ")
    with pytest.raises(gtn.GTNError, match="Set spell to True"):
        language_model(model, "abcd ", spell=False)
    with pytest.raises(gtn.GTNError, match="read_arpa or ngram"):
        language_model(regex("a+", "ab"), "ab")
    with pytest.raises(gtn.GTNError, match="weight must be a finite number"):
        language_model(model, "abcd ", weight=math.nan)
    size_limit(model.num_arcs)
    with pytest.raises(gtn.GTNError, match="spelled out, would pass the size limit"):
        language_model(model, "abcd ")


def test_weighted_scales_back_off_too_and_counts_words(saved):
    assert score(weighted(read_arpa(saved(TOY)), 0.5, bonus=2.0), "ab") == pytest.approx(-1.15 * LN_10 + 4)


def test_weight_zero_allows_nothing_new():
    graph = gtn.Graph([0, 0], [1, 1], [0, 1], scores=[-math.inf, 3.0], start=[0], accept=[1])
    assert weighted(graph, 0).scores.tolist() == [-math.inf, 0]
    with pytest.raises(gtn.GTNError, match="0 or more"):
        weighted(graph, -1)


def test_weighted_passes_gradients_on(backend):
    def total(x):
        return gtn.forward_score(weighted(gtn.linear([0, 1]).with_scores(x), 0.5, bonus=1.0))

    value, (gradient,) = backend.value_and_grad(total, [np.array([2.0, 4.0])])
    assert (value, gradient.tolist()) == (5.0, [0.5, 0.5])
