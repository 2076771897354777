import io
import sys

import pytest

from rntn_jax.cli import main

TABLE = (
    'ID;Review;Label\r\n007;"Superb; a ""must"".";POS\r\n008;Dull. Avoid it.;neg\r\n009;;neg\r\n'
)


@pytest.fixture
def run_rntn(capsys, monkeypatch, tmp_path):
    """Return a function that runs `rntn` in this process, to reuse the compiled model."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(TABLE, "utf-8-sig", newline="")

    def run_command(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        main(arguments)
        return capsys.readouterr().out

    return run_command
