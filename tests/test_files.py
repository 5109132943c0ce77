import errno
import os

import pytest

from kanbench.files import atomic_path, discard_partial_files, write_text


def test_a_full_disk_names_the_file_and_leaves_its_old_content(tmp_path):
    write_text(path := tmp_path / ("n" * 250 + ".csv"), "old")
    with pytest.raises(OSError) as raised, atomic_path(path) as temporary:
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(path))
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    (private := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(private)
    write_text(link, "new")
    assert link.is_symlink() and private.read_text() == "new" and private.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_text(pipe, "rows")
    assert os.read(reader, 99) == b"rows" and pipe.is_fifo()
    os.close(reader)


@pytest.mark.parametrize("by_folder", [False, True])
def test_only_partial_files_are_discarded(tmp_path, by_folder):
    write_text(whole := tmp_path / ".hidden.csv", "whole")
    with pytest.raises(FileNotFoundError), atomic_path(tmp_path / "next.csv") as temporary:
        temporary.write_text("half")
        discard_partial_files(tmp_path if by_folder else None)
        assert list(tmp_path.iterdir()) == [whole]
