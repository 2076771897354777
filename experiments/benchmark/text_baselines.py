"""Systems that score raw text, each in its fastest form. A score above zero is positive."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from experiments.common.cache import get_or_create_cached_file

Scorer = Callable[[Sequence[str]], Float[np.ndarray, " texts"]]
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_BATCH_SIZE = 16
_INPUT_NAMES = ["input_ids", "attention_mask"]


def build_rntn_scorer() -> Scorer:
    from rntn_jax import load

    analyser = load()
    return lambda texts: np.nan_to_num(analyser.predict_table(texts)["score"])


def build_vader_scorer() -> Scorer:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    analyser = SentimentIntensityAnalyzer()
    return lambda texts: np.array([analyser.polarity_scores(text)["compound"] for text in texts])


def build_distilbert_scorer(model_path: Path) -> Scorer:
    """Return a scorer that uses one core, and batches texts of similar length."""
    import onnxruntime
    from transformers import AutoTokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model_path, options, providers=["CPUExecutionProvider"])
    tokeniser = AutoTokenizer.from_pretrained(DISTILBERT)

    def score_texts(texts: Sequence[str]) -> Float[np.ndarray, " texts"]:
        token_ids = tokeniser(list(texts), truncation=True)["input_ids"]
        order, margins = np.argsort([len(ids) for ids in token_ids]), np.empty(len(texts))
        for rows in np.split(order, range(_BATCH_SIZE, len(order), _BATCH_SIZE)):
            batch = tokeniser.pad({"input_ids": [token_ids[i] for i in rows]}, return_tensors="np")
            (logits,) = session.run(None, {name: batch[name] for name in _INPUT_NAMES})
            margins[rows] = logits[:, 1] - logits[:, 0]
        return margins

    return score_texts


def get_int8_distilbert_path() -> Path:
    """Return the path of the ONNX model, which the first call exports to the cache."""
    return get_or_create_cached_file("distilbert.onnx", [DISTILBERT, Path(__file__)], _export_model)


def _export_model(path: Path) -> None:
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from transformers import AutoModelForSequenceClassification

    model = AutoModelForSequenceClassification.from_pretrained(DISTILBERT).eval()
    example = {name: torch.ones((3, 7), dtype=torch.int64) for name in _INPUT_NAMES}
    axes = dict.fromkeys(_INPUT_NAMES, {0: "texts", 1: "tokens"})  # noqa: RUF024
    with tempfile.TemporaryDirectory() as directory:
        float_path = Path(directory, "float32.onnx")
        program = torch.onnx.export(model, kwargs=example, dynamic_shapes=axes, verbose=False)
        program.save(float_path)
        quantize_dynamic(
            float_path, path, weight_type=QuantType.QInt8, op_types_to_quantize=["MatMul"]
        )
