"""Spoiled files of graphs and language models are refused, or give graphs that every operation can take."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import strategies as st

import gtn
from fuzzing import altered, each_of, forged_graph, fuzz, garbled, parts_of, scrambled, written
from gtn.grammars import language_model, pronunciations, read_arpa, regex
from languages import TOY

TRANSDUCER = "0 1 1 2 0.5\n0 1 2 0\n1 1 3 3 1.5\n1 2 0 1 2\n2 0 1 1 3\n1 Infinity\n2 1.5\n"
ACCEPTOR = "5 1 a 0.5\n1 2 <eps>\n1 2 b 1\n2 2 c 2\n2\n"
TABLE = "<eps> 0\na 1\nb 2\nc 3\n"
SLF = r"""VERSION=1.0 UTTERANCE="a b" base=10 lmscale=2 wdpenalty=-1 tscale=1
N=3 L=3 start=0 end=2
I=0 t=0 W=<s>
I=1 t=0.5
I=2 t=1 W=caf\303\251
J=0 S=0 E=1 W='a' a=-1.5 l=-2 r=-1
J=1 S=0 E=1 W=!NULL a=-3 # none
J=2 S=1 E=2 acoustic=-1 n=-1
"""
BARE_SLF = "base=0\nN=3 L=2\nJ=0 S=0 E=1 W=a a=0.5\nJ=1 S=1 E=2 W=b l=0.25\n"
KALDI = "first\n0 1 1 1.5,2,3_3_7\n0 1 2 0,1,4\n1 0.5,0,\n\nsecond\n0 1 3 2 1,2\n1 2 0 0\n2\n"
TRIGRAMS = TOY.replace("2=2", "2=2\nngram 3=1").replace("\\end", "\\3-grams:\n-0.2 <s> a b\n\\end")
LONG_WORDS = TRIGRAMS.replace("1=4", "1=6").replace("-0.6", "-1 <unk> -1\n-2 abba\n-0.6")
DICTIONARY = ";;; words\nab A B\nab(2) A1 A0 B # rare\nb\tB\n"
PATTERNS = [r"(?i)[a-b]{1,3}(?: |\b)+a?$", r"(?P<x>a|\x62{2})*[^\d\s]|\N{SPACE}.", r"(?x) (a{2,4}?b){3} # why"]

LETTERS = ["", "a", "b", " "]
FRAMES = np.random.default_rng(0).normal(size=(5, len(LETTERS)))


def query(graph, folder):
    symbols = graph.isymbols
    swept = gtn.emissions(FRAMES[:, : len(symbols or LETTERS)]) @ graph
    each_of(
        *(lambda ask=ask, g=g: ask(g) for ask in (gtn.forward_score, gtn.viterbi_score) for g in (graph, swept)),
        lambda: gtn.posteriors(graph),
        lambda: gtn.posteriors(swept),
        lambda: (path := gtn.viterbi_path(graph)) and path.text,
        lambda: gtn.nbest(graph, 2),
        lambda: gtn.forward_score(gtn.invert(graph) @ graph),
        lambda: gtn.write_openfst(graph, folder / "out.txt", osymbols=folder / "out.syms" if symbols else None),
    )


def decode(**constraint):
    reading = gtn.Decoder(LETTERS, **constraint)(FRAMES)
    return np.array([reading.score, reading.confidence, reading.fit, *(token.confidence for token in reading.tokens)])


def score_texts(model, folder):
    each_of(
        lambda: decode(lm=model),
        lambda: decode(lm=model, budget=0),
        lambda: gtn.forward_score(gtn.emissions(FRAMES[:, 1:]) @ language_model(model, "ab ", spell=True)),
        lambda: gtn.forward_score(gtn.emissions(FRAMES[:, 1:]) @ language_model(model, "ab ", spell=False)),
    )
    query(model, folder)


def test_openfst(tmp_path):
    def use(case):
        text, acceptor = case
        query(gtn.read_openfst(written(tmp_path / "g.txt", text), acceptor=acceptor), tmp_path)

    fuzz(
        use,
        st.tuples(garbled([TRANSDUCER, ACCEPTOR], ["<U+D800>", "<U+>"]), st.sampled_from([None, None, True, False])),
    )


@pytest.mark.parametrize("listing", [TRANSDUCER, ACCEPTOR], ids=["numbers", "names"])
def test_symbol_tables(tmp_path, listing):
    file = written(tmp_path / "g.txt", listing)

    def use(text):
        table = written(tmp_path / "table", text)
        query(gtn.read_openfst(file, isymbols=table, osymbols=table), tmp_path)

    fuzz(use, garbled([TABLE, f"{TABLE}d 7\n#0 8\n"], ["<U+D800>", "<U+0061>", "<U+>"]), share=0.5)


def test_slf(tmp_path):
    words = [" start=1 ", " end=0 ", " dir=b ", " L=x ", "\\377", "!NULL", " acscale=0 ", " I=3 "]
    fuzz(lambda text: query(gtn.read_slf(written(tmp_path / "g", text)), tmp_path), garbled([SLF, BARE_SLF], words))


def test_kaldi(tmp_path):
    def use(case):
        for graph in gtn.read_kaldi(written(tmp_path / "g", case[0]), symbols=case[1]).values():
            query(graph, tmp_path)

    fuzz(use, st.tuples(garbled([KALDI], ["_"]), st.sampled_from([None, written(tmp_path / "words", TABLE)])))


def test_arpa(tmp_path):
    words = ["<s>", "</s>", "<unk>", "<space>", "\\end\\", "\\2-grams:\n", "ngram 4=0\n", " -1"]
    models = garbled([TOY, TRIGRAMS, LONG_WORDS], words)
    fuzz(lambda text: score_texts(read_arpa(written(tmp_path / "lm", text)), tmp_path), models)


def test_gzip(tmp_path):
    packed = gzip.compress(TOY.encode(), mtime=0)
    fuzz(lambda content: read_arpa(written(tmp_path / "lm.gz", content)), scrambled([packed]))


def test_patterns():
    words = ["(?a)", "(?u)", "(?L)", "(?#", "(?=", "\\1", "\\U", "{99}", "(" * 400, *"()[]{}|*+?^$"]

    def use(pattern):
        each_of(lambda: regex(pattern, ["ab", "a", "b"]))
        assert not np.isnan(decode(pattern=pattern)).any()

    fuzz(use, garbled(PATTERNS, words), share=0.5)


def test_pronunciations(tmp_path):
    def use(text):
        query(pronunciations(written(tmp_path / "dictionary", text), ["A", "B", "sil"], silence="sil"), tmp_path)

    fuzz(use, garbled([DICTIONARY], ["(2)", ";;", " 0.5 "]), share=0.5)


@pytest.fixture
def saved(tmp_path):
    """The file of a graph that has every kind of value in it."""
    graph = gtn.read_slf(written(tmp_path / "g", SLF)).with_attrs(names=["a", "b", "c", "d"], things=[None, 1, 2, "x"])
    gtn.save(graph.with_context(size=(np.int8(2), [3]), table=graph.isymbols), tmp_path / "g.gtn")
    return tmp_path / "g.gtn"


def forgeries(file):
    description, arrays = parts_of(file)
    return st.tuples(altered(description), st.just(arrays)) | st.tuples(st.just(description), altered(arrays))


def test_the_header_of_a_saved_graph(saved, tmp_path):
    content = saved.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")

    def use(header):
        header = header.encode(errors="surrogatepass")
        query(gtn.load(written(saved, len(header).to_bytes(8, "little") + header + content[end:])), tmp_path)

    header = json.dumps(json.loads(content[8:end]), sort_keys=True, indent=0)
    fuzz(use, garbled([header], ["BF16", "F8_E4M3", "C64", "F32", "null", "0,"]))


def test_saved_graphs(saved, tmp_path):
    def use(parts):
        query(graph := forged_graph(saved, *parts), tmp_path)
        gtn.save(graph, saved)
        gtn.draw(graph, tmp_path / "g.dot")

    fuzz(use, forgeries(saved))


def test_saved_language_models(tmp_path):
    gtn.save(read_arpa(written(tmp_path / "lm", LONG_WORDS)), file := tmp_path / "lm.gtn")
    description, arrays = parts_of(file)

    def use(arrays):
        labels = {"olabels": arrays["ilabels"]} if "ilabels" in arrays else {}
        score_texts(forged_graph(file, description, arrays | labels), tmp_path)

    fuzz(use, altered(arrays) | altered(arrays).flatmap(altered))
