import csv
import io

import pytest

import gtn
from gtn.data import read_manifest

TEXTS = ["007", "NA", '"yes" she said', "", "é"]
ROWS = [("path", "text"), *((f"scans/{number}.png", text) for number, text in enumerate(TEXTS))]
CLEAN = "".join(f"{path}\t{text}\n" for path, text in ROWS)


@pytest.fixture
def read(tmp_path):
    (tmp_path / "scans").mkdir()
    for path, _ in ROWS[1:]:
        (tmp_path / path).touch()

    def read(content, encoding="utf-8"):
        (tmp_path / "train.tsv").write_bytes(content.encode(encoding))
        return read_manifest(tmp_path / "train.tsv")

    return read


def by_csv_writer(**options):
    file = io.StringIO()
    csv.writer(file, **options).writerows(ROWS)
    return file.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", ", "),
    "semicolons": CLEAN.replace("\t", ";"),
    "capitals": CLEAN.replace("path\ttext", "Path \tTEXT"),
    "blank rows": CLEAN.replace("\n", "\r\n\r\n\t\r\n"),
    "title": "Scans, March\n\n" + CLEAN,
    "no last newline": CLEAN[:-1],
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "Windows paths": CLEAN.replace("/", "\\"),
    "other columns": "".join(f"{text}\tx\t{path}\n" for path, text in ROWS),
    "spreadsheet CSV": by_csv_writer(),
    "spreadsheet TSV": by_csv_writer(delimiter="\t"),
    "all quoted": by_csv_writer(delimiter="\t", quoting=csv.QUOTE_ALL),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_texts_are_read_as_written(read, tmp_path, variant):
    data = read(VARIANTS[variant])
    samples = [data.sample(index) for index in range(len(data))]
    assert [sample.text for sample in samples] == list(data.texts()) == TEXTS
    assert [sample.load() for sample in samples] == [tmp_path / path for path, _ in ROWS[1:]]


def test_quotes_around_a_text_belong_to_it_in_a_tsv_but_not_in_a_csv(read):
    assert read('path\ttext\nscans/0.png\t"1,5"\n').sample(0).text == '"1,5"'
    assert read('path,text\nscans/0.png,"1,5"\n').sample(0).text == "1,5"


def test_a_path_with_a_decomposed_accent_finds_its_file(read, tmp_path):
    (tmp_path / "café.png").touch()
    assert read("path,text\ncafe\u0301.png,1\n").sample(0).load().samefile(tmp_path / "café.png")


def test_a_sample_is_named_after_its_line(read):
    assert read("path,text\n\nscans/0.png,1\n").sample(0).name == "train.tsv:3"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2.png", "2.PNG.png"), r"train.tsv:4: there is no file .* Did you mean '2.png'"),
        (CLEAN.replace("scans", "scan"), r"train.tsv:2: .* Did you mean 'scans'.* 5 of the 5"),
        (CLEAN.replace("text", "txet"), r"train.tsv:1: there is no column 'text'.* for 'txet'"),
        (CLEAN.partition("\n")[2], r"train.tsv:1: there is no column 'path'"),
        ("path,text,text\n", "two columns"),
        ("path,text\nscans/0.png,1,000\n", r"train.tsv:2: .*3 cells.*double quotes"),
        ("path\ttext\nscans/0.png 12\n", r"train.tsv:2: this row has no 'text'"),
        ("path\ttext\n\t12\n", r"train.tsv:2: the path is empty"),
        ("path\ttext\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_a_mistake_is_reported_with_its_line(read, content, message):
    with pytest.raises(gtn.GTNError, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(read, encoding):
    with pytest.raises(gtn.GTNError, match="not UTF-8"):
        read(CLEAN, encoding)


def test_a_misspelt_manifest_gets_the_nearest_name(read, tmp_path):
    read(CLEAN)
    with pytest.raises(gtn.GTNError, match=r"Did you mean 'train\.tsv'"):
        read_manifest(tmp_path / "trian.tsv")
