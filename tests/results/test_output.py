"""The output folder never removes, or follows a link to, a file that it did not write."""

import pytest

from snapshot.base import cache
from snapshot.results.output import Output
from snapshot.results.result import Plan, Result

PLAN = Plan("run", "replay", "scenarios", "out", "hash", ["acp/one"], ["acp/one"])
RESULT = Result("acp/one", "acp", "passed")


def listing(root):
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


@pytest.fixture
def output(tmp_path):
    made = Output(tmp_path / "out")
    made.begin(PLAN)
    made.write_result(RESULT)
    made.write_actual("acp/one", {"stderr.txt": b"", "workspace/deep/file": b""})
    return made


def test_a_new_run_removes_only_what_the_last_one_wrote(output):
    mine = ["actual/acp/one/workspace/notes", "actual/mine", "notes", "results/acp/mine.json"]
    for name in mine:
        (output.root / name).write_text("mine")

    output.begin(PLAN)

    assert listing(output.root) == [*mine, "run.json"]


def test_edited_lists_cannot_name_a_file_outside(output, tmp_path):
    for name in ("mine", "mine.json"):
        (tmp_path / name).write_text("mine")
    (output.actual("acp/one") / ".written").write_text(f'["../../../../mine", "{tmp_path}/mine"]')
    output.write_plan(Plan("run", "replay", "", "", "", [], ["acp/one", "../../mine"]))

    output.begin(PLAN)

    assert {"mine", "mine.json"} <= set(listing(tmp_path))


@pytest.mark.parametrize(
    "place", ["results", "results/acp", "actual", "actual/acp/one", "actual/acp/one/workspace"]
)
def test_a_linked_folder_is_refused_by_name(output, tmp_path, place):
    (output.root / place).rename(tmp_path / "mine")
    (output.root / place).symlink_to(tmp_path / "mine")
    before = {path: path.read_bytes() for path in (tmp_path / "mine").rglob("*") if path.is_file()}

    def run():
        output.begin(PLAN)
        output.write_actual("acp/one", {"stderr.txt": b"new", "workspace/deep/file": b"new"})
        output.write_result(Result("acp/one", "acp", "failed"))

    with pytest.raises(OSError, match=f"is a link.*out/{place}'"):
        run()
    assert {path: path.read_bytes() for path in before} == before


def test_a_link_in_place_of_a_file_is_replaced(output, tmp_path):
    (tmp_path / "mine").write_text("mine")
    output.result_path("acp/one").unlink()
    output.result_path("acp/one").symlink_to(tmp_path / "mine")

    output.write_result(RESULT)

    assert ((tmp_path / "mine").read_text(), output.read_result("acp/one")) == ("mine", RESULT)


def test_a_link_in_place_of_the_lock_is_refused(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / ".lock").symlink_to("mine")

    with pytest.raises(OSError, match="is a link"), cache.locked(tmp_path / ".lock", "out", print):
        pass
    assert (tmp_path / "mine").read_text() == "mine"
