import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import gtn
from gtn import nn
from gtn.data import TrainingSet
from gtn.testing import check_transformer


def storing(examples):
    return TrainingSet._of_run({f"{len(examples)} examples": examples.reshape(len(examples), -1).T.copy()})


@pytest.mark.parametrize("rbf", [False, True])
def test_it_is_a_sound_transformer(rng, rbf):
    images = rng.random((3, 4, 5, 2), np.float32)
    network = lambda: [nn.RadialBasis(storing(images), 3)] if rbf else [nn.Conv2d(2), nn.Tanh()]  # noqa: E731
    check_transformer(lambda: gtn.Classifier(network(), "abc", rbf=rbf), list(images), backends=["autograd", "torch"])


def test_the_rbf_output_scores_by_distance_from_fixed_codes(rng):
    classifier, image = gtn.Classifier([], "abc", rbf=True), rng.random((4, 4), np.float32)
    with nn.initializing(0):
        scores = classifier(image).scores
    [codes] = nn.parameters(classifier).values()
    assert codes.frozen
    np.testing.assert_allclose(scores, -cdist([image.ravel()], np.sign(codes.data.T), "sqeuclidean")[0] / 4, rtol=1e-5)


def test_without_a_head_the_networks_output_is_the_scores():
    image = np.array([[0.1, 0.9], [0.3, 0.2]], np.float32)
    assert gtn.viterbi_path(gtn.Classifier([], "abcd", head=False)(image)).text == "b"
    with pytest.raises(gtn.GTNError, match="4 numbers, but there are 3 classes"):
        gtn.Classifier([], "abc", head=False)(image)
    with pytest.raises(gtn.GTNError, match="one shape"):
        gtn.Classifier([], "abcd", head=False)([image, image[:1]])


@pytest.mark.parametrize("degree", [None, 3])
def test_the_dot_product_of_kernel_features_is_the_kernel(rng, degree):
    examples, others = rng.random((2, 20, 30), np.float32)
    layer = nn.Kernel(storing(examples), 20, width=0.7, degree=degree)
    if degree:
        expected = (0.5 + 0.5 * others @ examples.T / np.square(examples).sum(axis=1).mean()) ** degree
    else:
        typical = 2 * pdist(examples, "sqeuclidean").sum() / 20**2
        expected = np.exp(-cdist(others, examples, "sqeuclidean") / (2 * 0.7**2 * typical))
    np.testing.assert_allclose(layer(others) @ layer(examples).T, expected, atol=1e-3)


def test_one_class_is_refused():
    with pytest.raises(gtn.GTNError, match="two classes"):
        gtn.Classifier([], ["train"])
