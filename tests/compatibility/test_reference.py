"""docs/reference.md lists what is public: no less, and no more."""

import re

import pytest

import surface

PAGE = (surface.ROOT / "docs/reference.md").read_text("utf-8")
OBJECTS, COMPONENTS = surface.exported(), surface.components()


def spans(cell):
    return re.findall(r"`([^`]+)`", cell)


def members(*cells):
    return [span for cell in cells for span in spans(cell) if re.match(r"\.\w+($|\()", span)]


def tables(page):
    """Each row's cells, after its section, its module and its table's first title."""
    section = module = title = ""
    for line, after in zip(lines := page.splitlines(), [*lines[1:], ""], strict=True):
        cells = [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        if line.startswith("## "):
            section = line[3:]
        elif line.startswith("### "):
            module = "".join(f"{name}." for name in spans(line))
        elif after.startswith("| ---"):
            title = cells[0]
        elif line.startswith("| `") or (section, title) == ("Components", "Kind"):
            yield section, module, title, cells


def python_row(module, cells):
    names = [module + span.partition("(")[0] for span in spans(cells[0])]
    yield from (module + span for span in spans(cells[0]) if module)
    yield from (name + member for name in names for member in members(cells[-1]))
    objects = list(map(OBJECTS.get, names))
    made = {re.split(r"[ (]", line)[1]: line for line, factory in COMPONENTS.items() if factory in objects}
    yield from (made.get(name, name) for cell in cells[1:-1] for name in spans(cell))


def documented(page):
    for section, module, title, cells in tables(page):
        first = spans(cells[0]) if cells else []
        match section, title:
            case "Python", _:
                yield from python_row(module, cells)
            case "Components", "Kind":
                yield from (f"{cells[0]} {span}" for cell in cells[1:2] for span in spans(cell))
            case "Components", _:
                yield from (f"recipe {name}" for name in first)
            case "Recipe fields", _:
                yield from (f"field {name}" for name in first)
                yield from (f"field {name}: {default}" for name in first for default in spans(cells[1]))
            case "Commands", "Command":
                _, name, *arguments = first[0].split()
                yield from [f"gtn {name} #{at} {each}" for at, each in enumerate(arguments, 1)] or first
            case "Commands", "Flag":
                yield from (f"gtn {name} {flag}" for name in cells[1].split(", ") for flag in first)
            case "JSON keys", _:
                keys = [first[0] + key if key.startswith(".") else key for key in first]
                yield from (f"json {source} {key}" for source in cells[1].split(", ") for key in keys)
            case "Environment", _:
                yield from (f"environment {name}" for name in first)


def test_all_that_is_public_is_in_the_reference():
    assert sorted(surface.to_document() - set(documented(PAGE))) == []


def test_all_in_the_reference_exists():
    assert sorted(set(documented(PAGE)) - surface.to_document()) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("`nbest(g, n, *,", "`nbest(g, count, *,"),
        ("`.num_arcs`", "`.size`"),
        ("| `segmenter` |", "| `cutter` |"),
        ("| `0.1` |", "| `0.2` |"),
        ("`--report PAGE.html` | eval |", "`--report PAGE.html` | tune |"),
        ("| `nbest_accuracy` |", "| `top_accuracy` |"),
    ],
)
def test_a_wrong_entry_shows_from_both_sides(right, wrong):
    listed = set(documented(PAGE.replace(right, wrong)))
    assert listed - surface.to_document() and surface.to_document() - listed


def test_the_manual_and_its_examples_use_only_public_names():
    """Two pages are exempt: one describes the inside, and one names what another library called gtn has."""
    known = {*OBJECTS, *(name.rpartition(".")[0] for name in OBJECTS), "gtn.plugins"}
    pages = [surface.ROOT / "README.md", *surface.ROOT.glob("docs/*.md"), *surface.ROOT.glob("docs/examples/**/*.py")]
    strays = []
    for page in (page for page in pages if page.name not in ("architecture.md", "migrating.md")):
        text = page.read_text("utf-8")
        used = re.findall(r"(?<![\w./-])gtn(?:\.(?:data|features|grammars|losses|nn|testing)\b)?(?:\.\w+)?", text)
        for module, names in re.findall(r"^from (gtn[\w.]*) import ([\w, ]+)$", text, re.M):
            used += [f"{module}.{name}" for name in names.split(", ")]
        strays += [f"{page.name}: {name}" for name in used if name not in known]
    assert strays == []
