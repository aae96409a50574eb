import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gtn
from gtn import Prune, explain
from planted import Capitals, Framewise, Rescore, ShadeReader, data_of, frames_saying, grammar, reader, written

NO_B = Rescore(lambda scores, labels: np.where(labels == 1, -np.inf, scores))
CTC = gtn.Compose(gtn.grammars.ctc_topology(list("-abc")))


def judged(pipeline, x, target):
    explanation = explain(pipeline, x, target)
    assert data_of(explanation.to_html())["verdict"]["sentence"] == str(explanation)
    return explanation.verdict.kind, explanation.verdict.stage, explanation.verdict.sentence


@pytest.mark.parametrize(
    ("pipeline", "target", "kind", "stage", "said"),
    [
        (reader(), "abc", "correct", None, "'abc' was read correctly"),
        (reader(), None, "read", None, "The answer is 'abc'"),
        (reader(gtn.Viterbi()), "abb", "outscored", "shade_reader", "lost to 'abc' by 3.00"),
        (reader(gtn.Forward()), "abb", "outscored", "shade_reader", "columns 18–24"),
        (reader(step=6), "abca", "cuts", "segmenter", "found 3 pieces and the text needs 4"),
        (reader(grammar(".*"), max_width=6), "ab", "cuts", "segmenter", "at least 3 pieces and the text has 2"),
        (reader(grammar("a[ac]*")), "acb", "grammar", "compose", "forbids 'b' as symbol 3, after 'ac'"),
        (reader(grammar("b.*")), "abc", "grammar", "compose", "forbids 'a' as symbol 1."),
        (reader(grammar("....")), "abc", "grammar", "compose", "a text that ends after 'abc'"),
        (reader(grammar(".*"), grammar("c.*")), "abc", "grammar", "compose_2", "'a' as symbol 1"),
        (reader(grammar("c.*"), grammar(".*")), "abc", "grammar", "compose", "'a' as symbol 1"),
        (reader(Prune(4), grammar(".+")), "aba", "beam", "prune", "6.00 behind the best path and the beam is 4"),
        (reader(grammar(".+"), Prune(4)), "aba", "beam", "prune", "6.00 behind"),
        (reader(Prune(4)), "abb", "outscored", "shade_reader", "prefers 'c' to 'b' by 3.00"),
        (reader(NO_B, grammar(".+")), "abc", "dropped", "rescore", "forbids 'b' as symbol 2, after 'a'"),
        (reader(gtn.Viterbi(), grammar(".+")), "abb", "dropped", "viterbi", "'b' as symbol 3"),
        (reader(grammar(".+")), "abx", "symbol", "shade_reader", "'x' is not among the symbols"),
        (reader(grammar(".{9}")), None, "empty", "compose", "left no path"),
    ],
)
def test_a_planted_fault_gets_its_verdict(pipeline, target, kind, stage, said):
    *found, sentence = judged(pipeline, written("abc"), target)
    assert found == [kind, stage] and said in sentence


def test_an_input_may_have_no_pieces():
    assert judged(gtn.Pipeline([Framewise("-abc"), CTC]), np.zeros((0, 4)), "a")[:2] == ("cuts", "framewise")
    assert judged(reader(grammar(".+")), written(""), "a")[:2] == ("cuts", "segmenter")


def test_the_stage_that_tipped_the_balance_is_blamed_at_the_arc_that_cost_most():
    against_b = Rescore(lambda scores, labels: scores - 5 * (labels == 1))
    assert judged(reader(against_b), written("acb"), "bcb")[1:] == (
        "rescore",
        "'bcb' lost to 'aca' by 10.00, mostly at columns 2–8, where the stage 'rescore' prefers 'a' to 'b' by 5.00.",
    )


def test_places_are_columns_of_the_original_image():
    assert "columns 136–148" in judged(reader(), gtn.carry(written("abc"), columns=(100, 2)), "abb")[2]


def branches(join_first):
    cutters = {"narrow": gtn.Segmenter(6, step=6), "wide": gtn.Segmenter(14, step=6)}
    if join_first:
        stages = {**cutters, "union": gtn.Union(), "reader": ShadeReader()}
        return gtn.Pipeline(stages, {"wide": "input", "union": [*cutters]})
    stages = {**cutters, "left": ShadeReader(), "right": ShadeReader(), "prune": Prune(1), "union": gtn.Union()}
    return gtn.Pipeline(stages, {"wide": "input", "left": "narrow", "right": "wide", "union": ["left", "prune"]})


def test_every_branch_is_accounted_for():
    kind, _, sentence = judged(branches(join_first=True), written("abc"), "abca")
    assert kind == "cuts" and "the stage 'narrow' found 3" in sentence and "the stage 'wide' found 3" in sentence
    kind, stage, sentence = judged(branches(join_first=False), written("abc"), "ac")
    assert (kind, stage) == ("beam", "prune") and "the stage 'narrow' found at least 3 pieces" in sentence
    assert judged(branches(join_first=False), written("abc"), "abb")[:2] == ("outscored", "left")


@pytest.mark.parametrize(
    ("later", "target", "kind", "stage", "said"),
    [
        ([CTC], "ab", "correct", None, "correctly"),
        ([CTC], "ac", "outscored", "framewise", "at frame 3, where the stage 'framewise' prefers 'b' to 'c'"),
        ([CTC], "aaaa", "cuts", "framewise", "found 5 pieces and the text needs 7"),
        ([Prune(2), CTC], "ac", "beam", "prune", "4.00 behind"),
        ([Prune(2), CTC, grammar("a[ab]", "-abc")], "ac", "grammar", "compose_2", "'c' as symbol 2"),
        ([Prune(2), CTC, grammar("a[bc]", "-abc")], "ac", "beam", "prune", "4.00 behind"),
    ],
)
def test_frames_are_read_through_the_grammars_after_them(later, target, kind, stage, said):
    *found, sentence = judged(gtn.Pipeline([Framewise("-abc"), *later]), frames_saying("aa-b-"), target)
    assert found == [kind, stage] and said in sentence


def test_tokens_are_named():
    sentence = judged(Capitals(), ["Call", "me", "Ishmael"], "other other name")[2]
    assert "at token 1 ('Call'), where the stage 'capitals' prefers 'name' to 'other' by 2.00" in sentence


@pytest.mark.parametrize(
    ("target", "place"), [("aabaaa", "character 2 ('y')"), ("aaabaa", "character 2 ('y')"), ("aaaaba", "3 ('z')")]
)
def test_a_frame_that_is_part_of_a_character_names_that_character(target, place):
    class TwoFramesEach(gtn.Transformer):
        def transform(self, graph):
            return gtn.emissions(np.tile([1.0, 0.0], (6, 1)), symbols="ab").with_context(**graph.context)

    assert place in judged(TwoFramesEach(), "xyz", target)[2]


def test_a_graph_may_be_the_input_and_labels_or_an_acceptor_the_target():
    scores = frames_saying("ab", "abc")
    assert judged(Prune(1), gtn.emissions(scores), [0, 2])[:2] == ("beam", "prune")
    assert judged(Prune(9), gtn.emissions(scores), [0, 2])[:2] == ("outscored", "input")
    assert judged(reader(), written("abc"), gtn.grammars.regex("a.*", "abc"))[0] == "correct"
    assert judged(reader(grammar("a.*")), written("abc"), gtn.grammars.regex("b.*", "abc"))[0] == "grammar"
    scores[1, 2] = -np.inf
    assert judged(Prune(9), gtn.emissions(scores), [0, 2])[:2] == ("symbol", "input")


def test_back_off_scores_are_the_grammars():
    model = gtn.Graph(
        [0, 0, 1, 1], [0, 1, 0, 0], [0, gtn.FAIL, 0, 1], None, [0, -7, 0, 0], start=[0], accept=[0], isymbols="ab"
    )
    pipeline = gtn.Pipeline([Framewise("ab"), gtn.Compose(model)])
    assert "by 3.00, mostly at frame 1, where the stage 'compose' prefers 'a' to 'b' by 7.00" in str(
        explain(pipeline, frames_saying("ab", "ab"), "ab")
    )


@pytest.mark.filterwarnings("error")
def test_scores_may_be_tensors_that_need_a_gradient():
    scores = pytest.importorskip("torch").tensor(frames_saying("aa-b-"), requires_grad=True)
    assert "by 4.00" in judged(gtn.Pipeline([Framewise("-abc"), CTC]), scores, "ac")[2]
    assert judged(gtn.Pipeline([Framewise("-abc"), Prune(1), CTC]), scores, "ac")[0] == "beam"


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), target=st.text("abc", min_size=2, max_size=4), beam=st.floats(0.5, 6))
def test_verdicts_agree_with_enumeration(seed, target, beam):
    scores = np.random.default_rng(seed).normal(0, 1.5, (3, 3))
    totals = {
        "".join("abc"[i] for i in labels): scores[range(3), labels].sum()
        for labels in itertools.product(range(3), repeat=3)
    }
    kept = scores.max(axis=1, keepdims=True) - scores <= beam
    allowed = {
        text: total
        for text, total in totals.items()
        if "cc" not in text and all(kept[i, "abc".index(each)] for i, each in enumerate(text))
    }
    pipeline = gtn.Pipeline([Framewise("abc"), Prune(beam), grammar("(c?[ab])*c?")])
    explanation = explain(pipeline, scores, target)
    if "cc" in target or len(target) != 3 or target not in allowed:
        assert explanation.verdict.kind == ("grammar" if "cc" in target else "cuts" if len(target) != 3 else "beam")
    elif (margin := max(allowed.values()) - allowed[target]) > 0:
        assert f"lost to {max(allowed, key=allowed.get)!r} by {margin:.2f}" in str(explanation)
    else:
        assert (explanation.verdict.kind, explanation.text) == ("correct", target)
        assert explanation.confidence == pytest.approx(math.exp(allowed[target]) / np.exp([*allowed.values()]).sum())


def test_each_stage_is_credited_with_what_it_added():
    bonus = gtn.grammars.regex(".*", "abc").add_scores(0.25)
    halved = Rescore(lambda scores, labels: scores / 2)
    data = data_of(explain(reader(halved, gtn.Compose(bonus), Prune(20)), written("abc")).to_html())
    assert data["stageNames"] == ["input", "segmenter", "shade_reader", "rescore", "compose", "prune"]
    assert data["readings"][0]["added"] == [0, 0, 3, -1.5, 0.75, 0]
    for stage in data["stages"]:
        arcs = {arc["id"]: arc for arc in stage["arcs"]}
        assert [arcs[arc]["start"] for arc in stage["routes"][0]] == [2, 10, 18]
        assert all(sum(arc["added"]) == pytest.approx(arc["score"], abs=1e-3) for arc in arcs.values())


def test_frames_under_a_large_grammar_are_never_built_in_full(rng, size_limit):
    scores = rng.normal(0, 4, (300, 60))
    size_limit(500_000)
    pipeline = gtn.Pipeline([Framewise(None), gtn.Compose(gtn.grammars.ctc_topology(60))])
    page = explain(pipeline, scores, [1, 2, 3]).to_html()
    assert data_of(page)["stages"][-1]["beam"] == 8 and len(page) < 5e6


def test_mistakes_are_explained(tmp_path):
    with pytest.raises(gtn.GTNError, match="needs a run"):
        explain(gtn.linear([1]), written("a"))
    with pytest.raises(gtn.GTNError, match="accepts no text"):
        explain(reader(), written("a"), gtn.Graph([], [], [], start=[], accept=[]))
    with pytest.raises(gtn.GTNError, match=r"End its name in \.html"):
        explain(reader(), written("a")).save(tmp_path / "scan.png")
    with pytest.raises(gtn.GTNError, match="at least 0"):
        Prune(-1)
