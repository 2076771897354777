"""Flags that select the classes, the recipe, overrides of its settings, and the word vectors."""

from dataclasses import fields
from pathlib import Path

from absl import flags

from experiments.common import script
from experiments.datasets.sst import Treebank, load_treebank
from rntn_jax.core.composition import Composition
from rntn_jax.files.word_vectors import read_word_vectors
from rntn_jax.model.architecture import CUSTOM
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.runtime.dynamic_import import import_object
from rntn_jax.training.config import RECIPES, Config

RECIPE = flags.DEFINE_enum(
    "recipe", "paper", list(RECIPES), "The preset that other flags override."
)
WORD_VECTORS = flags.DEFINE_string(
    "word_vectors",
    None,
    "A word2vec or GloVe file; 'imdb' for vectors built from IMDB's reviews; 'imdb+encoder' to add "
    "those of a public encoder (the default of --recipe=best); or 'none'.",
)
_CLASSES = flags.DEFINE_list(
    "classes", None, "Names for the labels 0, 1, ...; or negative,positive for the two-class task."
)
_KEEP_NEUTRAL = flags.DEFINE_bool(
    "keep_neutral", True, "In the two-class task, also train on neutral nodes, as 50/50 targets."
)
_SETTING_FLAGS = {
    setting.name: (flags.DEFINE_bool if setting.type is bool else flags.DEFINE_string)(
        setting.name, None, setting.metadata["help"]
    )
    for setting in fields(Config)
    if setting.name != script.SEED.name
}


def build_config() -> Config:
    """Build the config of `--recipe`, with `--seed` and the setting flags as overrides.

    Raises:
        InputError: A flag's value is invalid.
    """
    overrides = {
        name: Config.parse_value(name, flag.value) if isinstance(flag.value, str) else flag.value
        for name, flag in _SETTING_FLAGS.items()
        if flag.value is not None
    }
    if _has_custom_composition():
        overrides["composition"] = CUSTOM
    return RECIPES[RECIPE.value].replace(seed=script.SEED.value, **overrides)


def load_custom_composition() -> Composition | None:
    """Import the composition of `--composition=module:name`, or return None for a built-in one."""
    if not _has_custom_composition():
        return None
    return build_config().resolve_composition(import_object(flags.FLAGS.composition))


def _has_custom_composition() -> bool:
    return ":" in (flags.FLAGS.composition or "")


def load_selected_treebank() -> Treebank:
    """Load the treebank that `--data`, `--encoding`, `--classes` and `--keep_neutral` select."""
    classes = _CLASSES.value and [name.strip() for name in _CLASSES.value]
    return load_treebank(
        script.DATA.value, script.ENCODING.value, classes or None, _KEEP_NEUTRAL.value
    )


def get_vector_source() -> str:
    """Return the value of `--word_vectors`, or the default of `--recipe` if it is not set."""
    return WORD_VECTORS.value or ("imdb+encoder" if RECIPE.value == "best" else "none")


def load_word_vectors(treebank: Treebank) -> WordVectors | None:
    """Build or read the vectors that `get_vector_source` names.

    Args:
        treebank: The treebank whose training words must have a vector, if vectors are built.

    Returns:
        The vectors, or None if the source is "none".

    Raises:
        InputError: A download fails, or the vector file is invalid.
    """
    source = get_vector_source()
    if source == "none":
        return None
    if source in ("imdb", "imdb+encoder"):
        from experiments.treebank.pretrained import build_word_vectors

        return build_word_vectors(treebank, with_encoder=source != "imdb")
    return read_word_vectors(Path(source).expanduser(), script.ENCODING.value)
