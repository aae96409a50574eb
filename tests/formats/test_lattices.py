import gzip
import math
import random

import numpy as np
import pytest

import gtn
from enumeration import walks

SLF = r"""# Words on links.
VERSION=1.0 UTTERANCE="take 1"
lmscale=2 wdpenalty=-1
N=3 L=3
I=0 t=0.0
I=1 t=0.5
I=2 t=0.75
J=0 S=0 E=1 W=\'em a=-10 l=-1
J=1 S=0 E=1 W=caf\303\251 a=-11 l=-2 r=-0.5
J=2 S=1 E=2 W=!NULL a=-3
"""

KALDI = """first
0 1 2 1.5,10,3_3_4
0 1 1 2,20,
1 2 0
2 0.5,1,7

17
0 1 9 1 1,2
1 2 0 2
2

failed

"""


@pytest.fixture
def file(tmp_path):
    def file(text, name="lattice"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return file


def readings(graph):
    return {graph.osymbols.decode(walk.olabels): walk.score for walk in walks(graph)}


def test_slf_scores_follow_the_header_or_the_caller(file):
    graph = gtn.read_slf(file(SLF))
    assert readings(graph) == {"'em": -16, "café": -19.5}
    assert graph.attrs["time"].tolist() == [[0, 0.5], [0, 0.5], [0.5, 0.75]]
    assert (graph.attrs["lm"].tolist(), graph.context["name"]) == ([-1, -2, 0], "take 1")
    rescaled = gtn.read_slf(file(SLF), acoustic_weight=0, lm_weight=1, word_bonus=0)
    assert readings(rescaled) == {"'em": -1, "café": -2.5}


def test_slf_scores_become_natural_logs(file):
    assert readings(gtn.read_slf(file("base=10\n" + SLF)))["'em"] == pytest.approx(-16 * math.log(10))
    probabilities = "base=0\nN=2 L=2\nJ=0 S=0 E=1 W=a l=0.25\nJ=1 S=0 E=1 W=b l=0\n"
    assert readings(gtn.read_slf(file(probabilities), lm_weight=0.5)) == {"a": pytest.approx(math.log(0.5))}


def test_slf_words_may_be_on_nodes(tmp_path):
    text = 'NODES=3 LINKS=2\nI=2 WORD=a\nI=0 W=\'n\nI=1 W="c d"\nJ=0 START=2 END=0 acoustic=-1\nJ=1 S=0 E=1\n'
    (tmp_path / "lattice.gz").write_bytes(gzip.compress(text.encode()))
    assert readings(gtn.read_slf(tmp_path / "lattice.gz")) == {"a 'n c d": -1}


def test_huge_node_numbers_take_no_room(file):
    assert gtn.read_slf(file("N=2000000001 L=1\nJ=0 S=0 E=2000000000 W=a\n")).num_nodes == 2
    assert gtn.read_kaldi(file("key\n0 2000000000 1\n2000000000\n"))["key"].num_nodes == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SLF.rpartition("J=2")[0], "lattice:4: L is 3, but the file has 2 links"),
        (SLF + SLF, "lattice:15: I=0 comes twice"),
        (SLF.replace("E=2", "E=7"), "lattice:10: E is 7, but there is no such node"),
        (SLF.replace("E=2", ""), "lattice:10: the field E= is missing"),
        (SLF.replace("a=-3", "a=-3,5"), "lattice:10: a is '-3,5'"),
        (SLF.replace("a=-3", "a -3"), "lattice:10: expected a field"),
        ("SUBLAT=digits\n" + SLF, "lattice:1: sub-lattices"),
        ("dir=b\n" + SLF, "lattice:1: backward"),
        ("base=1\n" + SLF, "lattice:1: 1.0 cannot be the base"),
        ("", "not an SLF lattice"),
    ],
)
def test_an_slf_mistake_is_reported_with_its_line(file, text, message):
    with pytest.raises(gtn.GTNError, match=message):
        gtn.read_slf(file(text))


def test_kaldi_archives_hold_both_kinds_of_lattice(file):
    lattices = gtn.read_kaldi(file(KALDI), symbols=file("<eps> 0\n2 1\n1 2\n", "words"), acoustic_weight=0.1)
    assert {key: readings(graph) for key, graph in lattices.items()} == {
        "first": pytest.approx({"1": -3.1, "2": -4.6}),
        "17": pytest.approx({"2 1": -1.2}),
        "failed": {},
    }
    assert lattices["first"].attrs["frames"].tolist() == [3, 0, 0, 1]
    assert lattices["17"].ilabels.tolist() == [8, gtn.EPS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (KALDI.replace("2,20,", "2,x,"), "lattice:3: a cost is 'x'"),
        (KALDI.replace("3_3_4", "3,4"), "lattice:2: the weight is"),
        (KALDI.replace("failed", "first"), "lattice:12: there is already"),
        (KALDI.partition("2 0.5")[0], "lattice:4: .* without a final state"),
        (KALDI.partition("\n")[2], "lattice:1: expected the utterance's key"),
        ("\n", "no lattices"),
    ],
)
def test_a_kaldi_mistake_is_reported_with_its_line(file, text, message):
    with pytest.raises(gtn.GTNError, match=message):
        gtn.read_kaldi(file(text))


@pytest.mark.parametrize(
    ("reader", "text"),
    [("read_slf", SLF), ("read_kaldi", KALDI), ("read_openfst", "0 1 1 2 0.5\n1 2 3 0\n1 Infinity\n2 1.5\n")],
    ids=["slf", "kaldi", "openfst"],
)
def test_a_garbled_file_gives_a_graph_or_an_error_that_names_it(file, reader, text):
    rng, refused = random.Random(0), 0
    for _ in range(400):
        garbled = text
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(garbled) + 1)
            insert = rng.choice([*' \n=,-"\\²0', "", "9" * 12, "inf", "nan", "1e999", "J=", "start=1 "])
            garbled = garbled[:at] + insert + garbled[at + rng.choice([0, 1, 1, 9]) :]
        try:
            getattr(gtn, reader)(file(garbled))
        except gtn.GTNError as error:
            assert "/lattice" in str(error), garbled
            refused += 1
    assert 0 < refused < 400


def test_a_real_lattice_is_the_same_in_both_formats(shared_data):
    folder = shared_data / "lattices"
    slf = readings(gtn.read_slf(folder / "theanolm.slf", lm_weight=1, word_bonus=0))
    kaldi = gtn.read_kaldi(folder / "theanolm.kaldi.txt", symbols=folder / "theanolm.words.txt")["utterance 123"]
    assert {text.removeprefix("!ENTER ").removesuffix(" !EXIT") for text in slf} == set(readings(kaldi))
    other = gtn.read_slf(folder / "theanolm.slf", lm_weight=1, word_bonus=0)
    np.testing.assert_allclose(*(sorted(walk.score for walk in walks(graph)) for graph in (kaldi, other)))


def test_a_real_lattice_with_words_on_nodes(shared_data):
    graph = gtn.read_slf(shared_data / "lattices" / "sphinx4.slf")
    assert (graph.num_nodes, graph.num_arcs, graph.start.tolist(), graph.accept.tolist()) == (54, 96, [0], [1])
    assert graph.scores[93] == pytest.approx((-1.8292914e7 - 9.5 * 9472.947368421053) * math.log(1.0001))
    assert graph.osymbols[graph.olabels[93]] == "one"
