import codecs
import shutil

from tests.support.ground import Ground
from tests.support.project import call, say

LITTER = (".DS_Store", "snapshot.yml~", "._session.v4.jsonl", ".input.json.swp", "#input.json#", "Thumbs.db")


def test_a_checkout_as_windows_and_editors_leave_it_replays_and_refreshes_to_itself(ground, tmp_path):
    seed = {"workspace/src/été 1.txt": b"\xef\xbb\xbfone\r\ntwo"}
    replies = [call("shell", command="ls -A . src; cp src/* copy"), say("Two\r\nlines")]
    ground.add("edit", replies, files=seed, workspace={"final": True})
    ground.add("task", [say("Hi")], profile="headless", input={"task": "Greet"})
    ground.add("cancel", steps=[{"op": "promptAndCancel", "text": "Go"}], override=[{"kind": "hang"}])
    ground.run("refresh").passed()

    with Ground(tmp_path / "Mes projets 北") as saved:
        shutil.copytree(ground.suite, saved.suite, dirs_exist_ok=True)
        for name, data in saved.files().items():
            if "/workspace" not in name:  # those bytes are evidence, and .gitattributes keeps them exact
                (saved.suite / name).write_bytes(codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"))
        for folder in [path for path in (saved.suite, *saved.suite.rglob("*")) if path.is_dir()]:
            for name in LITTER:
                (folder / name).write_bytes(b"\0\xff")
        before = saved.files()

        assert saved.run("replay", "--strict").passed().report["counts"]["passed"] == 3
        saved.run("refresh", "--strict").passed()

        assert saved.files() == before
        assert saved.leftovers() == []

        clean, events = (project.out / "actual/acp/edit/events.jsonl" for project in (ground, saved))
        events.write_bytes(codecs.BOM_UTF8 + clean.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
        assert saved.run("show", events).passed().output == ground.run("show", clean).output
