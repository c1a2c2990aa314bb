"""A suite of live scenarios for the agent in this folder, and a key to look for afterwards."""

import json
from pathlib import Path

from tests.support.project import Project

# It has none of the well-known shapes, so only the search for the key itself can find it.
KEY = "Zk4vQ9/xW2mT7bY+hN5cR8dJ3fL6gP1s"
KEYLESS = {"LIVE_KEY": ""}


class Studio(Project):
    agent = "agent.py"

    def __init__(self, folder, upstream, **changes):
        self.upstream = upstream
        self.notes = folder / "notes"
        self.notes.mkdir(parents=True)
        super().__init__(
            folder / "project",
            args={"headless": ["{{task}}"]},
            env={"MODEL_URL": "{{modelUrl}}", "MODEL_KEY": "{{modelKey}}", "NOTES": str(self.notes)},
            upstream={"url": upstream.url, "keyEnv": "LIVE_KEY", **changes},
        )
        (self.suite / "agent.py").write_bytes(Path(__file__).with_name(self.agent).read_bytes())

    def live(self, name, how="chat stream", **manifest):
        """Each is a header class of its own, so that it is stored or refused alone."""
        header = {"class": name, "pin": True}
        task = {"task": f"{name} {how}"}
        return self.add(name, profile="headless", recording="live", header=header, input=task, **manifest)

    def record(self, plans, *arguments, env=None):
        self.upstream.follow(plans)
        return self.run("record", *arguments, env={"LIVE_KEY": KEY, **(env or {})})

    def events(self, name, kind):
        """The `data` of a stored fixture's events of one type."""
        lines = next(self.suite.glob(f"*/{name}/session.v?.jsonl")).read_bytes().splitlines()
        return [event["data"] for event in map(json.loads, lines) if event["type"] == kind]

    def printed(self, name):
        return json.loads((self.suite / "headless" / name / "output.expected.json").read_bytes())["stdout"]

    def stored(self, name):
        return sorted(path.name for path in (self.suite / "headless" / name).iterdir())


class Booth(Studio):
    """For the agent that makes the calls which it is told to, and notes the bytes of each response."""

    agent = "listener.py"

    def calls(self, name, *requests):
        self.plan(name, *requests)
        return self.live(name, "")

    def plan(self, name, *requests):
        """Each is a path, or `{path, body?, method?, headers?}`. A path alone gets its wire's usual body."""
        requests = [{"path": one} if isinstance(one, str) else one for one in requests]
        (self.notes / f"{name}.plan").write_text(json.dumps(requests))

    def heard(self, name):
        """For each run so far, its folder and its responses."""
        return [json.loads(line) for line in (self.notes / f"{name}.heard").read_bytes().splitlines()]


def traces(secret, ran, *folders):
    """Where any 8 characters of `secret` in a row can be found."""
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    texts = {"the terminal": ran.output.encode(), **{str(path): path.read_bytes() for path in paths}}
    parts = [secret[start : start + 8].encode() for start in range(len(secret) - 7)]
    return [place for place, text in texts.items() if any(part in text for part in parts)]
