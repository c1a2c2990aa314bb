"""`replay --watch`, driven through its output."""

import json
import queue
import shutil
import signal
import threading

import pytest

from tests.support.ground import Ground
from tests.support.project import prompt, say


class Watching:
    def __init__(self, ground, *flags):
        self.ground, self.process = ground, ground.start_warm("replay", "--watch", *flags)
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put(None)

    def __enter__(self):
        self.first = self.round()
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 130
        self.reader.join()
        self.process.stdout.close()

    def round(self):
        text = ""
        while not (line := self.lines.get(timeout=120) or "").startswith("Watching"):
            assert line, text
            assert "Traceback" not in line
            text += line
        return text

    def after(self, old, new, path):
        """One whole save, as an editor makes it."""
        file, draft = self.ground.suite / path, self.ground.folder / "draft"
        assert old in file.read_text()
        draft.write_text(file.read_text().replace(old, new))
        draft.replace(file)
        return self.round()

    def save(self, name):
        return self.after("version: 1", "version: 1 # saved", f"acp/{name}/snapshot.yml")

    def each(self, field):
        report = json.loads((self.ground.out / "report.json").read_bytes())
        return {one["key"].removeprefix("acp/"): one[field] for one in report["scenarios"]}


@pytest.fixture(scope="module")
def refreshed(tmp_path_factory):
    with Ground(tmp_path_factory.mktemp("watch"), reuse=True, watch=["*.py"]) as ground:
        ground.add("pin", [say("Hi")])
        for name in "ab":
            ground.add(name, [say("Hi")], [prompt(f"Go {name}")])
        ground.run("refresh").passed()
    return ground.suite


@pytest.fixture
def suite(ground, refreshed):
    shutil.copytree(refreshed, ground.suite, dirs_exist_ok=True)
    return ground


def replayed(text):
    return sorted(line.split()[2].removeprefix("acp/") for line in text.splitlines() if line.startswith("["))


def test_a_save_replays_only_what_it_affects_on_a_warm_agent(suite):
    with Watching(suite) as watch:
        assert replayed(watch.first) == ["a", "b", "pin"]
        text = watch.save("a")
        assert replayed(text) == ["a"]
        assert "3 passed, 0 failed" in text
        assert watch.each("process")["a"] == "kept"
        assert replayed(watch.save("pin")) == ["a", "b", "pin"]


def test_a_failure_stays_in_the_report_until_it_is_mended_and_can_be_accepted(suite):
    with Watching(suite) as watch:
        assert "FAILED acp/a" in watch.after("Go a", "Stop", "acp/a/input.json")
        text = watch.save("b")
        assert "still failing: acp/a" in text
        assert "FAILED" not in text
        assert watch.each("status") == {"a": "failed", "b": "passed", "pin": "passed"}
        suite.run("accept").passed()
        while "3 passed" not in watch.round():
            pass


def test_a_warm_agent_is_replaced_when_its_files_change(suite):
    with Watching(suite) as watch:
        assert "0 passed, 3 failed" in watch.after("careful", "careless", "agent.py")
        assert "3 passed, 0 failed" in watch.after("careless", "careful", "agent.py")


def test_a_warm_agent_is_replaced_when_its_composition_changes(suite):
    with Watching(suite) as watch:
        assert "0 passed, 3 failed" in watch.after("/v1", "/nowhere", "suite.yml")


@pytest.mark.parametrize(("flags", "files"), [(["--fresh"], ["*.py"]), ([], [])])
def test_no_agent_is_kept_under_fresh_or_when_its_files_are_unknown(suite, flags, files):
    suite.configure(reuse=True, watch=files)
    with Watching(suite, *flags) as watch:
        assert ("`watch`" in watch.first) == (not flags)
        watch.save("a")
        assert watch.each("process")["a"] == "fresh"


def test_scenarios_may_come_and_go(suite):
    with Watching(suite) as watch:
        shutil.copytree(suite.suite / "acp/a", suite.folder / "c").rename(suite.suite / "acp/c")
        assert replayed(watch.round()) == ["c"]
        (suite.suite / "acp/b").rename(suite.folder / "b")
        assert replayed(watch.round()) == []
        assert watch.each("status").keys() == {"a", "c", "pin"}
        assert not (suite.out / "results/acp/b.json").exists()


def test_a_broken_file_is_named_and_the_watch_goes_on(suite):
    with Watching(suite) as watch:
        text = watch.after("profile: acp", "profile: [acp", "acp/a/snapshot.yml")
        assert "error: " in text
        assert "acp/a/snapshot.yml" in text
        assert replayed(watch.after("[acp", "acp", "acp/a/snapshot.yml")) == ["a"]


def test_another_command_may_use_the_output_folder_between_rounds(suite):
    with Watching(suite) as watch:
        watch.after("Go a", "Stop", "acp/a/input.json")
        suite.run("replay", "--only", "pin").passed()
        assert replayed(watch.save("b")) == ["a", "b"]
        assert watch.each("status") == {"a": "failed", "b": "passed", "pin": "cached"}


def test_changed_does_not_rely_on_a_pass_on_a_warm_agent(suite):
    with Watching(suite) as watch:
        watch.save("a")
    ran = suite.run("replay", "--changed").passed()
    assert [ran.scenario(name)["status"] for name in "ab"] == ["passed", "cached"]


def test_last_failed_goes_on_watching_what_has_been_mended(suite):
    suite.mutate("Go a", "Stop", "acp/a/input.json")
    assert suite.run("replay").status == 1
    with Watching(suite, "--last-failed") as watch:
        assert "1 passed, 0 failed" in watch.after("Stop", "Go a", "acp/a/input.json")
        assert replayed(watch.save("a")) == ["a"]


def test_a_wrong_flag_ends_it_at_once(suite):
    ran = suite.run("replay", "--watch", "--only", "nothing")
    assert ran.status == 2
    assert "selects no scenario" in ran.output
