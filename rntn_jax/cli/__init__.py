"""The `rntn` command: a thin layer over the library."""

from collections.abc import Sequence

from rntn_jax.files.atomic import check_output
from rntn_jax.runtime.error_handling import exit_on_error
from rntn_jax.runtime.memory import freeze_gc_after_imports


def main(argv: Sequence[str] | None = None) -> None:
    """Run the `rntn` command.

    Args:
        argv: The arguments after the program name. Defaults to `sys.argv[1:]`.

    Raises:
        SystemExit: With a message, if the arguments or the input are invalid.
    """
    with freeze_gc_after_imports():
        from rntn_jax.cli.arguments import build_argument_parser
        from rntn_jax.cli.inputs import check_output_is_not_input

    args = build_argument_parser().parse_args(argv)
    flags = {name: f"--{name}" for name in vars(args)} | {"format": "--input_format"}
    with exit_on_error(flags):
        if args.out is not None:
            check_output_is_not_input(args)
            check_output(args.out, overwrite=args.overwrite)
        args.run_command(args)
