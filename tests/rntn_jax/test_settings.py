import numpy as np
import pytest

from rntn_jax import Architecture, Config, InputError, TrainingSettings


@pytest.mark.parametrize(
    "setting",
    [
        {"dim": 0},
        {"dim": 8.0},
        {"epochs": True},
        {"dropout": 1.0},
        {"l2": np.nan},
        {"l2": None},
        {"learning_rate": "0.1"},
        {"word_learning_rate": -1},
        {"lowercase": "no"},
        {"rank": "all"},
        {"rank": 2.5},
        {"composition": "gru"},
        {"optimizer": "sgd"},
        {"epoch": 3},
    ],
    ids=str,
)
def test_invalid_setting_is_rejected_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Config().replace(**setting)


def test_numpy_scalars_become_python_scalars():
    config = Config(dim=np.int64(8), l2=np.float32(0.5), dropout=0)
    assert (type(config.dim), type(config.l2), config.dropout) == (int, float, 0)


def test_config_combines_architecture_and_training_settings():
    values = vars(Config("lstm", dim=8, epochs=3))
    assert Architecture.from_mapping(values) == Architecture("lstm", dim=8)
    assert TrainingSettings.from_mapping(values) == TrainingSettings(epochs=3)
    assert len(values) == len(vars(Architecture())) + len(vars(TrainingSettings()))


def test_parse_value_converts_strings_to_setting_types():
    texts = {"rank": "full", "dim": "8", "word_learning_rate": "1e-2", "composition": "cp"}
    values = [Config.parse_value(name, text) for name, text in texts.items()]
    assert values == ["full", 8, 0.01, "cp"]
