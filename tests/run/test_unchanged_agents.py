"""An agent that has not changed passes, on another day and on another person's machine."""

import datetime
import tempfile

from tests.support.project import call, say
from tests.support.seeded import make_fuller


def test_another_temporary_folder_and_umask_change_nothing(project):
    make_fuller(project)
    listing = call("shell", command="mkdir made; touch new; umask; ls -ld . * src/* | cut -c1-10")
    project.add("modes", [listing, say("Done")], files={"workspace/src/a.txt": ""}, workspace={"final": True})
    project.finish(project.start("refresh", env={"TMPDIR": "/tmp"}, umask=0o022)).passed()

    with tempfile.TemporaryDirectory(prefix="a_b.", dir="/tmp") as temp:
        for umask in (0o002, 0o077):
            project.finish(project.start("replay", "--strict", env={"TMPDIR": temp}, umask=umask)).passed()


def test_another_day_host_and_user_change_nothing_though_the_agent_quotes_a_file_of_today(project):
    make_fuller(project)
    project.mutate('"\\n".join(lines)', '"\\n".join([*lines, open("AGENTS.md").read()])')
    today = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d}"
    folder = project.add("quotes", [say("Hi")], files={"workspace/AGENTS.md": f"Reviewed on {today}."})
    project.run("refresh").passed()

    project.run("stress", "--runs", "2").passed()

    stored = (folder / "system-prompt.expected.md").read_text()
    assert "Today is {{date}} ({{weekday}}).\nHost: {{hostname}}\nUser: {{user}}\n" in stored
    assert f"Reviewed on {today}." in stored


def test_a_composition_sets_the_grace_and_the_processes_that_may_outlive_the_agent(project):
    project.add("slow", [say("Hi")], environment={"AT_EXIT": "sleep 1"})
    project.add("leaves", [call("shell", command="sleep 600 >/dev/null 2>&1 & sleep 0.2"), say("Hi")])
    project.mutate("    os._exit(0)", '    os.system(os.environ.get("AT_EXIT", ":"))\n    os._exit(0)')
    project.configure(exitGraceMs=30_000, mayOutlive=["sl*"])
    project.run("refresh", "--strict").passed()

    project.configure(exitGraceMs=30_000, mayOutlive=["node"])
    assert "`mayOutlive`" in project.run("replay", "--strict", "--only=leaves").failure("leaves")["message"]
    project.configure(exitGraceMs=100)
    assert (
        "still running 0.1 s" in project.run("replay", "--strict", "--only=slow").failure("slow")["message"]
    )
