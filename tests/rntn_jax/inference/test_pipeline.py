import pickle

import numpy as np

import rntn_jax
from rntn_jax.inference import pipeline


def test_every_stage_that_is_sent_to_worker_processes_is_picklable(monkeypatch):
    stages = []

    def map_with_pickling(stage, chunks, *, use_worker_processes):
        assert use_worker_processes
        stages.append(pickle.loads(pickle.dumps(stage)))
        return (pickle.loads(pickle.dumps(stages[-1](chunk))) for chunk in chunks)

    analyser, texts = rntn_jax.load(), ["A fine film.", ""]
    expected = analyser.predict_proba(texts)
    monkeypatch.setattr(pipeline, "map_on_devices", map_with_pickling)
    np.testing.assert_allclose(analyser.predict_proba(texts), expected, atol=1e-6)
    assert [len(prediction.sentences) for prediction in analyser.predict(texts)] == [1, 0]
    assert [corpus.n_sentences.tolist() for corpus in analyser.parse(texts)] == [[1, 0]]
    assert len(analyser.embed(texts)) == analyser.summarise(texts).n_texts == 2
    assert len(stages) >= 5
