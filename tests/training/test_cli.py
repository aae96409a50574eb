import subprocess
import sys

import pytest

import toy_task
from gtn.recipes import built_in


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["recipes"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "gtn", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "numba", "torch"}


def test_recipes_are_listed_with_a_summary(cli):
    lines = [line.split(maxsplit=1) for line in cli("recipes")[1].splitlines()]
    assert [name for name, _ in lines] == list(built_in())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recipes digit", "Did you mean 'digits'?"),
        ("train digit --out run", "Did you mean 'digits'?"),
        ("train digits train.epoch=1 --out run", "Did you mean 'epochs'?"),
        ("train digits data.train=absent.tsv --out run", "absent.tsv"),
        ("train digits --out run --resume --overwrite", "not both"),
        ("train digits --out run --plugin absent.py", "absent.py"),
        ("train --out run --resume train.epochs=2", "no run to resume in run"),
        ("train --out run", "Name a recipe"),
        ("eval run", "run is not a run"),
        ("predict run x.png", "run is not a run"),
        ("draw absent.gtn -o x.svg", "absent.gtn"),
        ("draw . --stage compose -o x.svg", "gtn draw RUN INPUT"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert not list(tmp_path.iterdir())


def test_eval_names_the_symbols_that_the_run_lacks(train_toy, cli, tmp_path):
    data = toy_task.write_manifest(tmp_path, [("ab", "ab"), ("ab", "aB")])
    status, _, messages = cli("eval", train_toy().path, data)
    assert status == 0 and "lacks 1 symbol of the data" in messages and "'B'" in messages
