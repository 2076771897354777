"""RoBERTa's input embeddings. Only the embedding table is loaded, not the transformer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float
from safetensors import safe_open

from rntn_jax.errors import InputError
from rntn_jax.text import display

if TYPE_CHECKING:
    from tokenizers import Tokenizer

REPOSITORY, REVISION = "FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b"


class InputVectors(NamedTuple):
    """RoBERTa's tokenizer and input embeddings.

    Attributes:
        tokenizer: The byte-level BPE tokenizer.
        table: The embedding of each subword id.
    """

    tokenizer: "Tokenizer"
    table: Float[np.ndarray, "subwords 768"]

    @classmethod
    def download(cls) -> "InputVectors":
        """Load the files from the Hugging Face cache, downloading them (500 MB) on first use.

        Raises:
            InputError: The download fails.
        """
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        try:
            tokenizer_path, weights_path = (
                hf_hub_download(REPOSITORY, file_name, revision=REVISION)
                for file_name in ("tokenizer.json", "model.safetensors")
            )
        except OSError as error:
            raise InputError(
                f"Could not download {REPOSITORY} from Hugging Face: {error}\n"
                "--word_vectors=imdb trains a tree network without it."
            ) from error
        with safe_open(weights_path, "numpy") as file:
            table = file.get_tensor("roberta.embeddings.word_embeddings.weight")
        return cls(Tokenizer.from_file(tokenizer_path), table)

    def encode_subwords(self, words: Sequence[str]) -> list[list[int]]:
        """Return the subword ids of each of the PTB-escaped `words`, as if after a space."""
        surface_forms = [
            " " + display(word).replace("``", '"').replace("''", '"') for word in words
        ]
        encodings = self.tokenizer.encode_batch(surface_forms, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def compute_mean_subword_vectors(self, words: Sequence[str]) -> Float[np.ndarray, "words 768"]:
        """Return the mean subword embedding of each of the PTB-escaped `words`."""
        return np.stack([self.table[ids].mean(axis=0) for ids in self.encode_subwords(words)])

    def list_single_subword_words(self) -> list[str]:
        """List the lower-case words that are one subword, roughly by descending frequency."""
        subwords = (self.tokenizer.decode([i]) for i in range(self.tokenizer.get_vocab_size()))
        return [
            subword[1:]
            for subword in subwords
            if subword.startswith(" ") and subword[1:].isalpha() and subword.islower()
        ]
