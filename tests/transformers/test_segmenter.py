import numpy as np
import pytest

import gtn
from gtn.transformers.segmenter import Segmenter


def strip(columns, height=8):
    """An image with a full column of ink for each '#'."""
    return np.tile(np.array([mark == "#" for mark in columns], np.float32), (height, 1))


def segmentations(graph, node=0):
    if node in graph.accept:
        yield []
    for arc in np.flatnonzero(graph.src == node):
        for rest in segmentations(graph, graph.dst[arc]):
            yield [tuple(graph.attrs["span"][arc].tolist()), *rest]


def test_every_way_to_join_the_pieces_is_offered():
    found = segmentations(Segmenter(max_width=5)(strip(".###.#.")))
    assert sorted(found) == [[(1, 3), (3, 4), (5, 6)], [(1, 3), (3, 6)], [(1, 4), (5, 6)], [(1, 6)]]


@pytest.mark.parametrize("seed", range(20))
def test_every_path_uses_each_column_of_ink_once(seed):
    rng = np.random.default_rng(seed)
    inked, max_width, step = rng.random(14) < 0.7, int(rng.integers(3, 8)), int(rng.integers(1, 4))
    paths = list(segmentations(Segmenter(max_width, step=step)(np.ones((8, 1)) * inked)))
    assert paths
    for spans in paths:
        used = [column for start, end in spans for column in range(start, end) if inked[column]]
        assert used == np.flatnonzero(inked).tolist()
        assert all(inked[start] and inked[end - 1] and end - start <= max_width for start, end in spans)


def test_a_wide_gap_and_a_speck_in_it_belong_to_no_segment():
    image = strip("##" + "." * 100 + "##")
    image[3, 50] = 1
    assert list(segmentations(Segmenter()(image))) == [[(0, 2), (102, 104)]]


def test_a_blank_image_has_only_the_empty_path():
    assert list(segmentations(Segmenter()(strip(".....")))) == [[]]


def test_every_path_keeps_the_score_and_context_of_the_image():
    def total(score):
        graph = Segmenter(max_width=5)(gtn.carry(strip(".###.#."), name="a").with_scores(score))
        assert graph.context["name"] == "a"
        return gtn.forward_score(graph)

    value, (gradient,) = gtn.get_backend("autograd").value_and_grad(total, [np.array([2.0])])
    assert (value, *gradient) == pytest.approx((2 + np.log(4), 1))


@pytest.mark.parametrize("image", ["a.png", np.zeros((4, 4, 3)), np.zeros((4, 4), np.uint8), np.zeros((4, 0))])
def test_what_is_no_array_of_ink_is_refused(image):
    with pytest.raises(gtn.GTNError, match="ImageInput"):
        Segmenter()(image)
