import pytest

from sklearn_boaw.core.files import atomic_write


def test_a_file_changes_only_when_its_write_succeeds(tmp_path):
    def write(content, fault=None):
        with atomic_write(tmp_path / "out") as file:
            file.write(content)
            if fault:
                raise fault

    write(b"old")
    with pytest.raises(KeyboardInterrupt):
        write(b"new", KeyboardInterrupt)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
