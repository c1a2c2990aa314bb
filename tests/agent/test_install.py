"""Installing an agent from a tiny local wheel."""

import os
import signal
import zipfile

import psutil
import pytest

from snapshot.agent import process_tree
from tests.support.ground import until
from tests.support.project import AGENT, say
from tests.support.wheels import only_from, publish

# An npm that never finishes, so that it can be interrupted at a known point.
NPM = '#!/bin/sh\ntouch half\nif [ -n "$STALL" ]; then sleep 600 & echo $! > "$STALL"; wait; fi\n'


def installs(ground):
    return [path for path in (ground.folder / "cache/agents").iterdir() if path.is_dir()]


@pytest.fixture
def wheels(ground):
    publish(ground.folder, "1.0", AGENT.read_text())
    ground.env |= only_from(ground.folder)
    return ground.healthy()


def test_several_runs_at_once_install_it_once(wheels):
    wheels.configure(install={"pip": "tiny-agent==1.0"}, command=["tiny-agent"])
    # A copy on the user's own path must not pass for the install.
    with zipfile.ZipFile(next(wheels.folder.glob("*.whl"))) as wheel:
        wheel.extractall(wheels.site)

    running = [wheels.start("replay", "--out", f"out-{number}") for number in range(3)]
    output = "".join(wheels.finish(process).passed().output for process in running)

    assert output.count("Installing tiny-agent==1.0 into") == 1
    assert (output.count("Installed tiny-agent==1.0 in"), "collected packages" in output) == (1, False)


def test_a_failing_install_says_why_and_leaves_nothing(wheels):
    wheels.configure(install={"pip": "tiny-agent==2.0"}, command=["tiny-agent"])

    ran = wheels.run("replay")

    assert "pip could not install tiny-agent==2.0" in ran.output
    assert "No matching distribution" in ran.output
    assert (ran.status, installs(wheels)) == (2, [])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_install_is_started_over(ground, number):
    ground.add("one", [say("Hi")])
    ground.configure(install={"npm": "tiny-agent@1.0.0"})
    (ground.site / "npm").write_text(NPM)
    (ground.site / "npm").chmod(0o755)
    ground.env["PATH"] = f"{ground.site}:{os.environ['PATH']}"
    mark = ground.folder / "installer"
    running = ground.start("refresh", env={"STALL": str(mark)})
    installer = psutil.Process(int(until(lambda: mark.exists() and mark.read_text())))
    (installs(ground)[0] / "stale").touch()

    running.send_signal(number)
    assert ground.finish(running).status == (130 if number == signal.SIGTERM else -9)
    assert process_tree.is_alive(installer) == (number == signal.SIGKILL)

    assert "Installing tiny-agent@1.0.0" in ground.run("refresh").passed().output
    assert not process_tree.is_alive(installer)
    assert not (installs(ground)[0] / "stale").exists()


SLOW_TO_END = """
import time
if os.environ.get("BEHIND"):
    os._exit(time.sleep(float(os.environ["BEHIND"])) or 0)
subprocess.Popen(os.environ["STARTS"], shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
"""


@pytest.mark.parametrize("confine", ["off", "auto"])
def test_the_grace_is_also_for_the_program_behind_an_adapter_but_not_for_other_programs(project, confine):
    publish(project.folder, "1.0", AGENT.read_text() + SLOW_TO_END)
    project.configure(
        install={"pip": "tiny-agent==1.0"}, command=["tiny-agent"], exitGraceMs=7000, confine=confine
    )
    starts = {
        "slow": "BEHIND=4 exec tiny-agent",
        "stuck": "BEHIND=600 exec tiny-agent",
        "tool": "exec sleep 6",
    }
    for name, command in starts.items():
        project.add(name, [say("Hi")], environment={"STARTS": command})
    env = {**only_from(project.folder), "SNAPSHOT_CACHE": str(project.folder / "cache")}

    ran = project.run("refresh", "--jobs", "3", env=env).passed()

    assert ran.scenario("slow")["warnings"] == []
    assert "left processes running, now ended: tiny-agent;" in ran.scenario("stuck")["warnings"][0]
    assert "left processes running, now ended: sleep;" in ran.scenario("tool")["warnings"][0]
