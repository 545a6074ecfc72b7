import shlex
from pathlib import Path

import pytest

from sklearn_boaw.openxbow.cli import main


class Command:
    """Runs the command in an empty folder that holds x.csv. In file texts, " / " ends a line."""

    def __init__(self, capsys):
        self.capsys = capsys
        self.write("x.csv", "a;0;1 / a;2;0 / b;4;5 / b;6;4 / c;8;9 / c;9;7")

    def write(self, name, text):
        Path(name).write_bytes((text.replace(" / ", "\n") + "\n").encode(errors="surrogateescape"))

    def read(self, name="o.csv"):
        return Path(name).read_bytes().decode(errors="surrogateescape").splitlines()

    def attempt(self, flags="", **files):
        """Flags follow "-i x.csv -size 2 -o o.csv", and each keyword is the text of a CSV file."""
        for name, text in files.items():
            self.write(f"{name}.csv", text)
        before = self._files()
        status = main(shlex.split(f"-i x.csv -size 2 -o o.csv {flags}"))
        self.messages = self.capsys.readouterr().err
        assert "internal error" not in self.messages
        assert status == 0 or self._files() == before
        return status

    def __call__(self, flags="", **files):
        assert self.attempt(flags, **files) == 0, self.messages
        return self.read() if Path("o.csv").exists() else None

    def refusal(self, flags="", **files):
        assert self.attempt(flags, **files) == 1
        return self.messages.splitlines()[-1]

    def _files(self):
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)
