"""A run keeps to its own ground."""

import json
import socket
from pathlib import Path

import pytest

from tests.support.project import call, prompt, say

OWN = {"PATH", "HOME", "TMPDIR", "LANG", "TZ", "OPENAI_BASE_URL", "OPENAI_API_KEY", "FAULT", "REPORT"}


def describing(ground, name, **manifest):
    environment = {"FAULT": "describes", "REPORT": str(ground.folder / f"{name}.json")}
    ground.add(name, [say("Hi")], environment=environment, **manifest)
    return lambda: json.loads((ground.folder / f"{name}.json").read_text())


def test_the_agent_gets_only_listed_variables_and_the_users_proxy_sees_nothing(ground):
    ground.configure(passEnv=["LISTED"])
    seen = describing(ground, "one")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.setblocking(False)
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = dict.fromkeys(["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"], url)
        env |= dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GH_TOKEN", "XDG_CONFIG_HOME"], "canary")

        ground.run("refresh", env={**env, "NO_PROXY": "a.test", "LISTED": "1"}).passed()

        with pytest.raises(BlockingIOError):
            proxy.accept()
    added = set(seen()["env"]) - OWN - {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}  # Python and macOS add these
    assert added == {"LISTED"}
    assert "canary" not in json.dumps(seen())


def test_workspace_parent_and_setup(ground):
    ground.configure(setups={"stamp": ["sh", "-c", "cat seed > made; sleep 600 &"]})
    usual, apart = (
        describing(ground, "usual"),
        describing(ground, "apart", workspace={"parent": "outside-temp"}),
    )
    reads = [call("shell", command="cat made"), say("Hi")]
    ground.add("set-up", reads, workspace={"setup": "stamp"}, files={"workspace/seed": "sown"})

    ground.run("refresh", "--strict").passed()

    assert b'"rawOutput":"sown"' in ground.files()["acp/set-up/stdout.expected.jsonl"]
    inside, outside = Path(usual()["cwd"]).parent, Path(apart()["cwd"]).parent
    assert (inside.parent, len(str(inside)), len(str(outside))) == (ground.tmp, 64, 64)
    assert not outside.is_relative_to(ground.tmp.parent)
    assert not outside.exists()


def test_paths_that_lead_out_are_refused_before_or_during_the_run(ground):
    outside = ground.folder / "outside"
    outside.mkdir()
    (outside / "file").write_text("{}")
    setups = {"link": ["ln", "-s", str(outside), "door"], "fail": ["sh", "-c", "echo why >&2; exit 5"]}
    ground.configure(setups={**setups, "absent": ["no-such-program"]})
    ground.healthy()
    cancel = [{"op": "promptAndCancel", "text": "Go", "waitForFile": {"path": "never"}}]
    for name, path in {"ready-up": "../x", "ready-absolute": f"{outside}/x", "ready-link": "door/x"}.items():
        ground.add(
            name, steps=cancel, override=[{"kind": "hang", "readyFile": path}], workspace={"setup": "link"}
        )
    ground.add("wait-up", [say("Hi")], [prompt("Go"), {"op": "waitForFile", "path": "a/../../x"}])
    (ground.add("seed-folder", [say("Hi")]) / "workspace").symlink_to(outside)
    (ground.add("seed-link", [say("Hi")], files={"workspace/a": ""}) / "workspace/b").symlink_to("../../x")
    (ground.add("fixture-link") / "session.v4.jsonl").symlink_to(outside / "file")
    for routine in ("fail", "absent"):
        ground.add(f"setup-{routine}", [say("Hi")], workspace={"setup": routine})

    ran = ground.run("refresh")

    for name, words in {
        "ready-up": "readyFile",
        "ready-absolute": "readyFile",
        "ready-link": "readyFile door/x leads outside the workspace",
        "wait-up": "input.json",
        "seed-folder": "must be a folder, not a link",
        "seed-link": "a symlink that leaves the workspace",
        "fixture-link": "a link that leads outside the suite",
        "setup-fail": "workspace setup fail exited with status 5",
        "setup-absent": "workspace setup absent will not start: no-such-program",
    }.items():
        assert words in ran.failure(name)["message"], name
    assert ran.failure("setup-fail")["hint"] == "why"
    assert (ran.status, [path.name for path in outside.iterdir()]) == (1, ["file"])


def test_home_files_and_borrowed_fixtures_cannot_lead_out(ground):
    ground.healthy()
    (ground.folder / "session.v4.jsonl").write_bytes(ground.files()["acp/healthy/session.v4.jsonl"])
    ground.add("borrower", profile="headless", session={"source": "../../../session.v4.jsonl"})
    ran = ground.run("replay")
    assert ran.status
    assert "headless/borrower: session source" in ran.output

    ground.configure(home={"../up": "x", "/absolute": "x", "C:\\drive": "x"})
    ran = ground.run("replay")
    assert ran.status == 2
    assert "suite.yml" in ran.output
    assert "home" in ran.output


def test_a_workspace_replaced_by_a_link_is_not_emptied(ground):
    mine = ground.folder / "mine"
    mine.mkdir()
    (mine / "file").touch()
    ground.configure(reuse=True)
    ground.healthy()
    for name in ("one", "two"):
        ground.faulty(name, environment={"FAULT": "links-cwd", "TARGET": str(mine)})

    ran = ground.run("replay", "--jobs", "1")

    assert ran.status == 1
    assert "the workspace" in ran.failure("one")["message"]
    assert (mine / "file").exists()
