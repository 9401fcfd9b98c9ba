import json
import shlex
import sys
from dataclasses import dataclass

import pytest

from pano_cli.commands.app import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pano(monkeypatch, capfd):
    """Runs a command line, and checks its exit status."""

    def run(line, *more, status=0):
        monkeypatch.setattr(sys, "argv", ["pano", *shlex.split(line), *map(str, more)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit:
            main()
        result = Result(exit.value.code or 0, *capfd.readouterr())
        assert result.status == status, result.err
        assert "unexpected" not in result.err
        return result

    return run


@pytest.fixture
def refusal(pano):
    """Runs a command line that must fail, and returns the one line that it prints."""

    def run(line, *more, status=1):
        (message,) = pano(line, *more, status=status).err.splitlines()
        return message

    return run
