import pytest

import gtn


def test_pairs_become_samples_and_equal_inputs_form_a_group():
    pairs = gtn.data.Pairs(zip(["read", "red", "read", [1, 2]], ["R IY D", "R EH D", "R EH D", ""], strict=True))
    samples = [pairs.sample(index) for index in range(len(pairs))]
    assert [(each.name, each.load(), each.text) for each in samples[2:]] == [
        ("sample 3 ('read')", "read", "R EH D"),
        ("sample 4", [1, 2], ""),
    ]
    assert pairs.group(0) == pairs.group(2) and len({pairs.group(index) for index in range(4)}) == 3


@pytest.mark.parametrize(
    ("pairs", "message"),
    [([], "no samples"), ([("a", "b"), ["c"]], r"Sample 2 is \['c'\]"), ([("a", 1)], "a str"), (["ab"], "Sample 1")],
)
def test_what_is_no_pair_is_named(pairs, message):
    with pytest.raises(gtn.GTNError, match=message):
        gtn.data.Pairs(pairs)
