import pytest

pytest.register_assert_rewrite("tests.cli.shell")

from tests.cli.shell import Cli  # noqa: E402


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """The `snapshot` command, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    return Cli(capsys)
