"""The scripts' common flags, output directory and error handling."""

import itertools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from absl import app, flags, logging

from rntn_jax.errors import InputError
from rntn_jax.files.atomic import check_output
from rntn_jax.runtime.error_handling import exit_on_error

DATA = flags.DEFINE_string(
    "data",
    None,
    "The dataset's archive or directory, or 'sample' for a small synthetic dataset. "
    "By default it is read from the directory RNTN_DATA, or else downloaded.",
)
ENCODING = flags.DEFINE_string("encoding", "utf-8", "The encoding of the data files.")
OUT = flags.DEFINE_string("out", None, "The output directory. By default, a new one under runs/.")
OVERWRITE = flags.DEFINE_bool("overwrite", False, "Overwrite a completed run in --out.")
SEED = flags.DEFINE_integer("seed", 0, "The random seed.", lower_bound=0, upper_bound=2**31 - 1)
_ONLY = flags.DEFINE_list("only", None, "The parts to run, in scripts that have several.")


def get_selected_parts(parts: Sequence[str]) -> list[str]:
    """Return the parts that --only selects.

    Args:
        parts: The names of all the script's parts.

    Returns:
        The selected names in the order of `parts`, or all of them if --only is not set.

    Raises:
        InputError: If --only has a name that is not in `parts`.
    """
    if unknown_parts := sorted(set(_ONLY.value or ()) - set(parts)):
        raise InputError(f"--only takes {', '.join(parts)}; not {', '.join(unknown_parts)}.")
    return [part for part in parts if part in (_ONLY.value or parts)]


def resolve_output_directory(script_name: str, file_names: Sequence[str]) -> Path:
    """Return the output directory of a run.

    Args:
        script_name: The prefix of the default directory, runs/`script_name`-N.
        file_names: The files that a completed run writes.

    Returns:
        --out if it is set, or else the first default directory that has none of `file_names`.

    Raises:
        InputError: If one of the files is not writable, or exists and --overwrite is not set.
    """
    if OUT.value is not None:
        output_directory = Path(OUT.value).expanduser()
    else:
        candidates = (Path("runs", f"{script_name}-{number}") for number in itertools.count(1))
        output_directory = next(
            path for path in candidates if not any((path / name).exists() for name in file_names)
        )
    for name in file_names:
        check_output(output_directory / name, overwrite=OVERWRITE.value)
    return output_directory


def run_script(
    main_fn: Callable[[], None], *, has_parts: bool = False, extra: str = "experiments"
) -> None:
    """Parse the flags, call `main_fn` and exit. Report an expected error without a traceback.

    Args:
        main_fn: The script's main function.
        has_parts: Whether the script accepts --only.
        extra: The package extra to suggest installing if a module is missing.
    """

    def validate_flags_and_run(argv: list[str]) -> None:
        logging.set_verbosity(logging.WARNING)
        with exit_on_error({name: f"--{name}" for name in flags.FLAGS}):
            if argv[1:]:
                raise InputError(f"Unexpected argument {argv[1]!r}. Write flags as --name=value.")
            if _ONLY.present and not has_parts:
                raise InputError("This script has no parts for --only to select.")
            try:
                main_fn()
            except ModuleNotFoundError as error:
                hint = f"In the checkout, run: pip install '.[{extra}]'"
                if str(error.name).startswith("gensim") and sys.version_info >= (3, 14):
                    hint += (
                        ", with Python 3.13, the latest for which PyPI has a gensim wheel. "
                        "On Python 3.14, run instead: micromamba install -c conda-forge gensim"
                    )
                sys.exit(f"Error: {error}. {hint}")

    for flag in flags.FLAGS.get_flags_for_module(__name__):  # so that --help lists them
        flags.FLAGS.register_key_flag_for_module(sys.argv[0], flag)
    app.run(validate_flags_and_run)
