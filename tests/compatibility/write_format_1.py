"""How the folder format-1 was made, from synthetic data. Never run it over that folder: a later version must open
those very files. For a new format, adapt a copy.

PYTHONPATH=tests/support python tests/compatibility/write_format_1.py NEW_FOLDER
"""

import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
import yaml
from PIL import Image

import gtn
import saved_files
import toy_language
from gtn.training.checkpoint import Snapshot

GLYPHS = {"1": "010 110 010 010 111", "4": "101 101 111 001 001", "7": "111 001 010 010 010", " ": "000 " * 5}
WORDS = ["14", "7", "417", "71", "44", "174"]
TONES = {"low": 400, "high": 1800}

RECIPES = yaml.safe_load("""
reader:
  data: {train: data/words.tsv, input: {image: {height: 12}}}
  pipeline:
    - segmenter: {max_width: 8}
    - recognizer: {hidden: 12, network: [{conv2d: 4}, relu, max_pool, layer_norm, {conv1d: 8}, gelu]}
    - compose: {grammar: {regex: .+}, trainable: true}
lines:
  data: {train: data/lines.tsv, input: {scan: {height: 10}}}
  pipeline:
    - frame_recognizer:
        topology: ctc
        network: [{distort: {shift: 0.03}}, {conv2d: 4}, relu, average_pool, group_norm, {conv1d: 12},
                  {residual: [{conv1d: {channels: 12, dilation: 2}}, tanh]}]
  lm: {ngram: {order: 3, unit: character}}
pages:
  data: {train: data/pages.tsv, input: {scan: {height: 64}}, symbols: '0123456789.,$*-/~', target: typed_amount}
  pipeline:
    - field_locator: {network: [{average_pool: 10}], hidden: 4, height: 16}
    - segmenter: {max_width: 12, step: 4}
    - recognizer: {crop: 12, network: [average_pool]}
    - compose: {grammar: amount}
    - normalize_zones
speech:
  data: {train: data/tones.tsv, input: {audio: {bands: 8}}, texts: words}
  pipeline:
    - frame_recognizer: {network: [spec_augment, {conv1d: {channels: 8, stride: 2}}, tanh], topology: {hmm: 2}}
    - compose: {grammar: {language_model: {model: {ngram: {order: 2}}, spell: false}}}
classifier:
  data: {train: data/letters.tsv, input: {picture: {size: 8}}, texts: class}
  pipeline: [{classifier: {network: [flatten, {linear: 8}, sigmoid, {linear: 8}, tanh], rbf: true}}]
  pretrain: {layers: [rbm], epochs: 2}
kernel-machine:
  data: {train: data/letters.tsv, input: {picture: {size: 8}}, texts: class}
  pipeline: [{classifier: {network: {kernel: 6}}}]
linear-tagger:
  data: {train: data/pos.conll, format: conll, input: sentence, texts: tags}
  pipeline: [{linear_tagger: {features: [form, shape], templates: [form, form-1 shape]}}, tag_transitions]
tagger:
  data: {train: data/chunk.conll, format: {conll: {columns: {pos: 2}}}, input: sentence, texts: tags}
  pipeline:
    - tagger:
        bioes: true
        features: [{word: {vectors: data/vectors.txt}}, capitals, {suffix: {channels: 3}}, {prefix: {channels: 3}},
                   {column: {of: pos, absent: 0.3, channels: 3}}, {gazetteer: {path: data/names.txt, channels: 3}},
                   {tagged_by: {run: linear-tagger, channels: 3}}]
        network: [{conv1d: 8}, relu, {residual: [{max_over_time: 3}]}]
    - tag_transitions
multitask:
  data: {train: data/tasks.conll, format: {task_columns: [pos, chunk]}, input: sentence, texts: tags}
  pipeline: [{multitask: {features: [{word: {channels: 6}}], network: [{conv1d: 8}, tanh], bioes: true}}]
unfinished:
  data: {train: data/pos.conll, format: conll, input: sentence, texts: tags, valid_share: 0.25}
  pipeline: [{tagger: {features: [{word: {vectors: data/vectors.txt}}], network: [{conv1d: 8}, tanh]}}, tag_transitions]
  train: {epochs: 4, batch_size: 4, average: 0.8, optimizer: {adam: {rate: 0.03, schedule: cosine}}}
""")


def drawn(text):
    glyphs = [np.pad([list(map(int, row)) for row in GLYPHS[each].split()], ((0, 0), (0, 1))) for each in text]
    return np.pad(np.hstack(glyphs), 1).repeat(2, 0).repeat(2, 1)


def write_images(name, inks, texts):
    files = [f"{name}-{number}.png" if len(texts) > 1 else f"{name}.png" for number in range(len(texts))]
    for file, ink in zip(files, inks, strict=True):
        Image.fromarray((255 - 255 * ink).astype(np.uint8)).save(f"data/{file}", optimize=True)
    Path(f"data/{name}s.tsv").write_text("path\ttext\n" + "".join(map("{}\t{}\n".format, files, texts)))


def write_data():
    lines = ["14 7", "7 417", "71 44", "174 14"]
    for name, texts in {"word": WORDS, "line": lines, "letter": "147"}.items():
        write_images(name, map(drawn, texts), texts)
    amount, decoy = np.pad(drawn("417"), ((20, 30), (90, 20))), np.pad(drawn("7"), ((44, 6), (10, 116)))
    write_images("page", [amount | decoy], ["417"])
    said = ["low", "high", "high", "low"]
    tones = [np.pad(np.sin(np.arange(640) * TONES[word] * np.pi / 4000), 200) for word in said]
    soundfile.write("data/tones.wav", 0.5 * np.concatenate(tones), 8000, "PCM_U8")
    Path("data/tones.tsv").write_text(f"path\ttext\ntones.wav\t{' '.join(said)}\n")
    for name, columns in {"pos": (0, 1), "chunk": (0, 1, 2), "tasks": (0, 1, 2)}.items():
        toy_language.write_columns(Path(f"data/{name}.conll"), columns, list(toy_language.sentences(16)))
    Path("data/sentences.txt").write_text("Ada likes the red okapi .\n")
    Path("data/names.txt").write_text("Ada\tperson\nBob Eve\tperson\n")
    Path("data/vectors.txt").write_text("okapi 1 0 0 1\ndog 1 0 0 0.5\nlikes 0 1 -1 0\n")
    Path("data/symbols.json").write_text(json.dumps(["<blank>", *GLYPHS]))
    Path("data/frames.json").write_text(json.dumps((3 * np.eye(5)[[1, 2, 0, 4, 3, 3]]).tolist()))
    return lines


def write_graph():
    spans = np.ma.masked_less([[0, 2], [-1, -1], [2, 5], [5, 6]], 0)
    context = {"input": np.eye(2, dtype=np.uint8), "columns": (1.5, 2), "notes": {"by": ["é", None, True]}}
    return gtn.Graph(
        *([0, 0, 1, 2], [2, 1, 2, 3], [0, gtn.FAIL, 1, gtn.EPS], [0, gtn.FAIL, 1, gtn.EPS]),
        np.array([-1, -0.5, -2, -0.25], np.float32),
        start=[0],
        accept=[3],
        isymbols=gtn.Symbols(["a", "é"], "+"),
        osymbols=["one", "two"],
        attrs={"span": spans, "note": np.array(["x", "", "yz", "w"])},
        context=context,
    )


def stop_in_third_epoch(snapshot, file, write=Snapshot.write):
    write(snapshot, file)
    if snapshot.position.epoch == 2:
        raise KeyboardInterrupt


def train(name, out):
    settings = {"epochs": 120, "batch_size": 4, "optimizer": {"adam": {"rate": 0.02, "schedule": "cosine"}}}
    recipe = {"train": settings, **RECIPES[name]}
    with contextlib.suppress(KeyboardInterrupt):
        gtn.train(recipe | {"data": {"valid_share": 0, **recipe["data"]}}, out, quiet=True)
    saved = Path(out, "recipe.yaml")  # From here on it names data that is nowhere.
    saved.write_text(saved.read_text().replace(os.getcwd(), "/elsewhere"))


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    Path("data").mkdir()
    gtn.save(gtn.grammars.ngram(write_data(), 2), "words.gtn")
    gtn.save(write_graph(), "graph.gtn")
    for name in list(RECIPES)[:-1]:
        train(name, name)
    gtn.load_run("reader").tune("data/words.tsv", pattern="[147]+", lexicon=WORDS, lm="words.gtn", error_rate=0)
    with mock.patch.object(Snapshot, "write", stop_in_third_epoch):
        train("unfinished", "unfinished")
    with tempfile.TemporaryDirectory() as unbroken:
        train("unfinished", unbroken)
        recorded = {"unbroken": [line["loss"] for line in saved_files.lines_of(f"{unbroken}/metrics.jsonl")]}
    for name in RECIPES:  # Nothing reads these back.
        for file in (".lock", "curves.png", "filters.png", "metrics.jsonl", "pretraining.jsonl"):
            Path(name, file).unlink(missing_ok=True)
    recorded |= {command: saved_files.ask(command) for command in saved_files.QUESTIONS}
    lines = (f"{json.dumps(question)}: {json.dumps(answer)}" for question, answer in recorded.items())
    Path("answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
