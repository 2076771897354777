import numpy as np
import pytest

from rntn_jax.tuning.holdout import compute_effective_sample_size


def test_class_imbalance_reduces_the_effective_sample_size():
    imbalanced_labels = np.repeat([0, 1], [1500, 30])
    assert compute_effective_sample_size(imbalanced_labels) == pytest.approx(118, abs=0.5)
    assert compute_effective_sample_size(np.repeat([0, 1, 2], 10)) == 30
