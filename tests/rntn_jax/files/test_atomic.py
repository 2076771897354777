import stat
import sys

import pytest

from rntn_jax import InputError
from rntn_jax.files.atomic import check_output, write_atomically, write_text


def test_failed_write_keeps_the_old_file_and_leaves_no_temporary_file(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(OSError, match="No space"), write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_check_output_rejects_unwritable_paths(tmp_path):
    (tmp_path / "file").write_text("old")
    for name, message in [
        ("file", "already exists"),
        ("file/x", "Cannot write"),
        (".", "directory"),
    ]:
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / name, overwrite=False)
    check_output(tmp_path / "file", overwrite=True)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_write_follows_a_symlink_and_preserves_permissions(tmp_path, mode):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(mode)
    link.symlink_to("target")
    write_text(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", mode)


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_staging_directory_is_private_except_on_windows(tmp_path, monkeypatch, platform):
    (tmp_path / "reference").mkdir()
    default_mode = stat.S_IMODE((tmp_path / "reference").stat().st_mode)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        with write_atomically(tmp_path / "out") as temporary_path:
            temporary_path.touch()
            mode = stat.S_IMODE(temporary_path.parent.stat().st_mode)
    assert mode == (default_mode if platform == "win32" else 0o700)
