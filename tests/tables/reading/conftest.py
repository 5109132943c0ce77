import shlex

import pytest

from kanbench.errors import InputError
from kanbench.tables.reading import ReadOptions, read_table


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (tmp_path / "table.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / "table.txt"

    return save


@pytest.fixture
def offered():
    """The refusal of a file, and the tables that the settings in it give when they are typed."""

    def follow(path, **arguments):
        with pytest.raises(InputError) as refusal:
            read_table(path, **arguments)
        message = str(refusal.value)
        settings = [shlex.split(line) for line in message.splitlines() if line.lstrip(" '")[:8] == "dataset."]
        return message, [read_table(path, ReadOptions.from_words(words), **arguments) for words in settings]

    return follow
