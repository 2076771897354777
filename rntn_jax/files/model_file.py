"""The model file: named arrays in safetensors, with one JSON header. See docs/model-file.md."""

import hashlib
import json
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from rntn_jax.core.composition import Composition, CompositionParams
from rntn_jax.core.network import VectorTable, init_params
from rntn_jax.core.readout import Readout
from rntn_jax.errors import InputError
from rntn_jax.files.atomic import write_atomically
from rntn_jax.labels.label_set import LabelSet
from rntn_jax.model.architecture import Architecture, CustomComposition, instantiate_composition
from rntn_jax.model.composition_fingerprint import compute_composition_fingerprint
from rntn_jax.model.ensemble import Model
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.parser import Parser
from rntn_jax.trees.vocabulary import Vocabulary

FORMAT_VERSION = 2

# safetensors writes metadata keys in a random order, so a single key keeps the bytes deterministic.
_METADATA_KEY = "rntn-jax"
_PARSER_PREFIX, _FINGERPRINT_KEY = "parser.", "composition_probe"
_COMPOSITION_MISMATCH = "it was trained with a different composition than `composition`"
_PARSE_ERRORS = ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError
_MAX_HEADER_BYTES = 99_000_000  # safetensors allows 100 MB, including its index of arrays
_to_compact_json = partial(json.dumps, separators=(",", ":"))
_format_key_path = partial(jax.tree_util.keystr, simple=True, separator=".")

_Header = dict[str, Any]
_Arrays = Mapping[str, np.ndarray]


def save_model(path: str | PathLike, model: Model, parser: Parser | None = None) -> None:
    """Write a model file atomically.

    Args:
        path: The output file, which is replaced if it exists.
        model: The model to save. Of a custom composition, only the parameters are saved.
        parser: The parser to store with the model, if any.

    Raises:
        InputError: If `model` is not a `Model`, or its vocabularies exceed the header's size limit.
        OSError: If the file cannot be written.
    """
    header, arrays = _serialise_model(model, parser)
    header["sha256"] = _compute_checksum(header, arrays)
    metadata = {_METADATA_KEY: _to_compact_json(header)}
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(safetensors.numpy.save(arrays, metadata))


def check_savable(model: Model, parser: Parser | None = None) -> None:
    """Check that `save_model` accepts a model. Training does not change the result.

    Args:
        model: The model, which may be untrained.
        parser: The parser to store with the model, if any.

    Raises:
        InputError: If `model` is not a `Model`, or its vocabularies exceed the header's size limit.
    """
    _serialise_model(model, parser)


def _serialise_model(model: Model, parser: Parser | None) -> tuple[_Header, dict[str, np.ndarray]]:
    if not isinstance(model, Model):
        raise InputError(f"Expected a Model, such as train(...).model, not {type(model).__name__}.")
    parser_arrays, parser_config = parser.to_arrays() if parser else ({}, None)
    arrays = _flatten_pytree({"params": model.params, "vectors": model.vector_table})
    arrays |= {_PARSER_PREFIX + name: array for name, array in parser_arrays.items()}
    header = {
        "format_version": FORMAT_VERSION,
        "config": model.config,
        "classes": list(model.classes),
        "is_ranked": model.labels.is_ranked,
        "readout": model.readout._asdict(),
        "vocabulary": list(model.vocabulary.words),
        "pretrained_vocabulary": model.vectors and list(model.vectors.vocabulary.words),
        "parser": parser_config,
    }
    if model.architecture.has_custom_composition:
        arrays[_FINGERPRINT_KEY] = _compute_fingerprint(model)
    # safetensors stores the header as a JSON string, which escapes it a second time.
    if len(json.dumps(_to_compact_json(header))) > _MAX_HEADER_BYTES:
        limit = f"the {_MAX_HEADER_BYTES / 1e6:.0f} MB limit of the file's header"
        hint = "Increase `min_count`, or use fewer word vectors."
        raise InputError(f"The model's words and classes exceed {limit}. {hint}")
    return header, {name: np.asarray(array, order="C") for name, array in arrays.items()}


def _flatten_pytree(pytree: Any) -> dict[str, Any]:
    """Return the leaves of `pytree` by dotted key path, such as "params.words"."""
    return {_format_key_path(keys): leaf for keys, leaf in jax.tree.leaves_with_path(pytree)}


def load_model(
    path: Path, composition: CustomComposition | None = None
) -> tuple[Model, Parser | None]:
    """Read and validate a model file of any format version up to `FORMAT_VERSION`.

    Args:
        path: The model file.
        composition: The custom composition that the model was trained with, if any.

    Returns:
        The model, and its parser or None if the file has none.

    Raises:
        InputError: If the file is missing, corrupt or of a newer version, or if `composition` is
            missing or differs from the one that the model was trained with.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file. Specify a .safetensors model file.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[_METADATA_KEY])
            if (version := int(header["format_version"])) > FORMAT_VERSION:
                cause = f"it has format version {version}, but this release reads up to"
                raise InputError(f"{cause} {FORMAT_VERSION}. Upgrade rntn-jax.")
            arrays = file.get_tensors()
        if header.pop("sha256") != _compute_checksum(header, arrays):
            raise InputError("it is corrupt: its content does not match its checksum.")
        if version == 1:
            header = _upgrade_version_1_header(header)
        return _deserialise_model(header, arrays, composition), _deserialise_parser(header, arrays)
    except InputError as error:
        raise InputError(f"Cannot load {path}: {error}") from None
    except (SafetensorError, *_PARSE_ERRORS) as error:
        raise InputError(f"{path} is corrupt, or is not an rntn-jax model file.") from error


def _upgrade_version_1_header(header: _Header) -> _Header:
    """Add version 2's keys. In version 1, only "neutral" is neutral, and `lowercase` is untyped."""
    class_names = [name.lower() for name in header["classes"]]
    neutral_index = class_names.index("neutral") if "neutral" in class_names else None
    config = header["config"] | {"lowercase": bool(header["config"]["lowercase"])}
    readout = {"neutral": neutral_index, "class_of_output": None}
    return header | {"readout": readout, "is_ranked": False, "config": config}


def _compute_checksum(header: _Header, arrays: _Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _deserialise_model(
    header: _Header, arrays: _Arrays, custom_composition: CustomComposition | None
) -> Model:
    config = header["config"]
    n_members, _, dim = arrays["params.words"].shape
    architecture = Architecture.from_mapping(config | {"ensemble": n_members, "dim": dim})
    composition = architecture.resolve_composition(custom_composition)
    labels = LabelSet(_validate_names(header["classes"], min_count=2), bool(header["is_ranked"]))
    readout = _deserialise_readout(len(labels), **header["readout"])

    def get_array(name: str, shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
        if name not in arrays or arrays[name].shape != shape:
            raise InputError(f"its config requires an array {name} of shape {shape}.")
        if not (arrays[name].size and np.isfinite(arrays[name]).all()):
            raise InputError(f"its array {name} is empty, or contains NaN or infinity.")
        return arrays[name].astype(dtype, copy=False)

    vectors = None
    if header["pretrained_vocabulary"] is not None:
        pretrained_vocabulary = Vocabulary(_validate_names(header["pretrained_vocabulary"]))
        n_vectors = len(pretrained_vocabulary)
        codes = get_array("vectors.codes", (n_vectors, arrays["vectors.codes"].shape[1]), np.int8)
        scales = get_array("vectors.scales", (n_vectors,))
        vectors = WordVectors(pretrained_vocabulary, VectorTable(codes, scales))
    vocabulary = Vocabulary(_validate_names(header["vocabulary"]))
    n_outputs = len(readout.class_of_output or labels)
    pretrained_dim = vectors.dim if vectors else 0
    sizes = {"n_words": len(vocabulary), "n_outputs": n_outputs, "pretrained_dim": pretrained_dim}
    shapes = jax.eval_shape(lambda: init_params(jax.random.key(0), composition, dim=dim, **sizes))
    if architecture.has_custom_composition:
        _check_composition_shapes(shapes.composition, arrays)
    params = jax.tree.map_with_path(
        lambda keys, leaf: get_array(f"params.{_format_key_path(keys)}", (n_members, *leaf.shape)),
        shapes,
    )
    metadata = {name: config[name] for name in config if name not in vars(architecture)}
    model = Model(architecture, composition, params, labels, readout, vocabulary, vectors, metadata)
    if custom_composition is not None:
        requested_composition = instantiate_composition(custom_composition, architecture.rank)
        _check_composition_matches(model, requested_composition, arrays)
    return model


def _check_composition_shapes(shapes: CompositionParams, arrays: _Arrays) -> None:
    expected_leaves = _flatten_pytree({"params": {"composition": shapes}})
    saved_shapes = {key: arrays[key].shape[1:] for key in arrays if key.startswith("params.comp")}
    if saved_shapes != {name: leaf.shape for name, leaf in expected_leaves.items()}:
        raise InputError(f"{_COMPOSITION_MISMATCH}: the parameter names or shapes differ.")


def _check_composition_matches(model: Model, composition: Composition, arrays: _Arrays) -> None:
    """Compare a built-in composition by equality, and a custom one by its saved fingerprint."""
    if not model.architecture.has_custom_composition:
        if composition != model.composition:
            builtin_name = model.architecture.composition
            raise InputError(f"{_COMPOSITION_MISMATCH}: the built-in {builtin_name}.")
    elif (expected := arrays.get(_FINGERPRINT_KEY)) is not None:  # version 1 has no fingerprint
        actual = _compute_fingerprint(model)
        has_same_shape = actual.shape == expected.shape
        if not (has_same_shape and np.allclose(actual, expected, 1e-3, 1e-3, equal_nan=True)):
            raise InputError(f"{_COMPOSITION_MISMATCH}: the same weights give different states.")


def _compute_fingerprint(model: Model) -> np.ndarray:
    first_member = jax.tree.map(lambda array: array[0].astype(np.float32), model.params.composition)
    return compute_composition_fingerprint(model.composition, first_member, model.architecture.dim)


def _deserialise_readout(
    n_classes: int, neutral: int | None, class_of_output: list | None, evidence_power: float = 0.0
) -> Readout:
    """Validate the header's "readout" object, whose keys are the arguments after `n_classes`."""
    classes = range(n_classes) if class_of_output is None else class_of_output
    are_integers = {int}.issuperset(map(type, [*classes, 0 if neutral is None else neutral]))
    is_neutral_valid = neutral is None or 0 <= neutral < len(classes)
    if not (are_integers and is_neutral_valid and set(classes) - {-1} == set(range(n_classes))):
        raise InputError(f"its readout is inconsistent with its {n_classes} classes.")
    if not 0 <= evidence_power <= 1:
        raise InputError(f"its readout's evidence_power is {evidence_power}, expected 0 to 1.")
    class_indices = None if class_of_output is None else tuple(class_of_output)
    return Readout(neutral, class_indices, float(evidence_power))


def _validate_names(names: list[str], min_count: int = 0) -> tuple[str, ...]:
    if not {str}.issuperset(map(type, names)) or len(set(names)) < max(len(names), min_count):
        raise InputError("its classes and its words must be distinct strings.")
    return tuple(names)


def _deserialise_parser(header: _Header, arrays: _Arrays) -> Parser | None:
    if header["parser"] is None:
        return None
    names = [name for name in arrays if name.startswith(_PARSER_PREFIX)]
    parser_arrays = {name.removeprefix(_PARSER_PREFIX): arrays[name] for name in names}
    return Parser.from_arrays(parser_arrays, header["parser"])
