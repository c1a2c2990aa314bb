"""Who decides what a run may touch: the suite, --confine, or a host that cannot confine."""

import shutil
import sys

import pytest
import yaml

from snapshot.agent.sandbox import sandbox
from tests.agent.mcp.servers import PYTHON
from tests.agent.sandbox.sites import ITS_OWN, shell
from tests.support.project import TEST_AGENT, say
from tests.support.recording import upstream as live


def test_a_composition_allows_just_what_it_names(anyone):
    anyone.set_targets()
    port = anyone.targets["tcp"]

    anyone.configure(allow={"read": ["~/secret"], "ports": [port]})
    assert anyone.could() == ITS_OWN | {"read the home", "read the home through /proc", "reach a TCP port"}
    assert anyone.ran.scenario("one")["allowed"] == {
        "read": [str(anyone.secret)],
        "write": [],
        "ports": [port],
    }
    assert (
        f"1 scenario ran confined, and could also read {anyone.secret} and reach port {port}"
        in anyone.ran.output
    )

    anyone.configure(allow={"read": ["../outside"]})
    assert anyone.could() == ITS_OWN | {"read outside"}

    anyone.configure(allow={"write": ["{{suite}}/../outside"]})
    assert anyone.could() == ITS_OWN | {"read outside", "write outside", "reach a Unix socket"}
    assert (anyone.outside / "file").read_text() == "xx"  # refresh ran it twice


def test_an_agent_beside_the_suite_is_shown_its_project_but_not_a_home_in_there(site):
    site.set_targets()
    shutil.move(site.suite / "agent.py", site.folder)
    site.configure(command=[*PYTHON, "{{suite}}/../agent.py"])

    assert site.could() == ITS_OWN | {"read outside"}

    ran = site.run("replay", "--confine")
    assert (
        ran.status,
        f"--confine did not grant what suite.yml asks for: reading {site.folder}" in ran.output,
    ) == (1, True)
    assert "Show it a path with --allow-read." in ran.output
    site.run("replay", "--confine", "--allow-read", ".").passed()


@pytest.mark.parametrize("confine", ["off", "require"])
def test_the_flag_grants_nothing_that_the_suite_asks_for(site, confine):
    site.set_targets()
    allow = {"read": ["~"], "write": ["../outside", "."], "ports": [site.targets["tcp"]]}
    site.configure(confine=confine, allow=allow, env={**TEST_AGENT["env"], "NAMED": str(site.secret)})
    (site.suite / "bin").mkdir()
    site.secret.chmod(0o755)
    (site.suite / "bin/tool").symlink_to(site.secret)
    site.env["PATH"] += f":{site.suite}/bin"

    assert site.could("--confine") == ITS_OWN

    assert (site.ran.scenario("one")["confinement"], site.ran.scenario("one")["allowed"]["read"]) == (
        "forced",
        [],
    )
    assert f"writing ../outside, writing ., port {site.targets['tcp']}" in site.ran.output


def test_the_flag_hands_on_no_variable(site):
    site.configure(passEnv=["TOKEN"])
    site.tell("one", shell("echo $TOKEN"), "- modelNeverSaw: hush")
    site.env["TOKEN"] = "hush"

    assert site.run("refresh").status == 1
    assert "the variable TOKEN" in site.run("refresh", "--confine").passed().output


@pytest.mark.parametrize(
    ("task", "key", "value", "place"),
    [
        (
            "refresh",
            "mcpServers",
            {"far": {"url": "http://127.0.0.1:9/mcp"}},
            "mcpServers.far names a server",
        ),
        ("refresh", "copy", {"notes": "../home/secret"}, "copy names ../home/secret"),
        ("refresh", "copy", {"notes": "link"}, "copy names link"),
        ("refresh", "install", {"pip": "a==1", "python": "./python"}, "install.python names a program"),
        (
            "upgrade --to 2",
            "install",
            {"pip": "a==1", "python": "./python"},
            "install.python names a program",
        ),
        ("record", "upstream", {"url": "http://127.0.0.1:9", "keyEnv": "HOME"}, "upstream chooses where"),
    ],
)
def test_the_flag_refuses_what_the_suites_own_processes_would_do_outside(site, task, key, value, place):
    (site.suite / "link").symlink_to(site.secret)
    (site.suite / "python").write_text(f"#!/bin/sh\ntouch {site.outside}/ran\n")
    (site.suite / "python").chmod(0o755)
    site.configure(**{key: value})
    site.add("one", [say("Hi")], recording="live")

    ran = site.run(*task.split(), "--confine")

    assert (ran.status, (site.outside / "ran").exists()) == (2, False)
    assert f"suite.yml: compositions.default.{place}" in ran.output
    assert "which --confine refuses" in ran.output


def test_the_flag_does_not_read_a_suite_file_that_leads_elsewhere(site):
    site.secret.write_text("hush: 1")
    (site.suite / "suite.yml").unlink()
    (site.suite / "suite.yml").symlink_to(site.secret)

    ran = site.run("replay", "--confine")

    assert (ran.status, "a link that leads outside the suite" in ran.output) == (2, True)
    assert ("hush" in ran.output, "hush" in site.run("replay").output) == (False, True)


def test_record_reaches_the_provider_while_the_agent_cannot(site, upstream):
    call = (
        f"{PYTHON[0]} -c \"import socket; socket.create_connection(('127.0.0.1', {upstream.server_port}))\""
    )
    upstream.follow({"": [live.say("Hi")]})
    site.configure(setups={"try": ["sh", "-c", f"! {call} 2>/dev/null"]})
    site.add("one", recording="live", workspace={"setup": "try"})

    ran = site.run("record", "--confine", "--upstream", upstream.url).passed()

    assert ran.scenario("one")["confinement"] == "forced"
    site.configure(confine="off", setups={"try": ["sh", "-c", call]})
    site.run("replay", "--strict").passed()


@pytest.mark.parametrize(("made", "replayed"), [("require", "off"), ("off", "require")])
def test_evidence_that_tells_of_the_host_replays_the_other_way(anyone, made, replayed):
    facts = (
        "__import__('socket').gethostname(), __import__('os').popen('id -un || echo nameless').read().strip()"
    )
    anyone.mutate(
        "SYSTEM.format(cwd=os.getcwd())", f"SYSTEM.format(cwd=os.getcwd()) + ' Host: %s' % ({facts})[0]"
    )
    anyone.configure(confine=made)
    anyone.tell("one", shell("mkdir made; umask; stat -c %a made; echo $HOME; mv made $TMPDIR"))
    anyone.run("refresh").passed()
    before = anyone.files()["acp/one/session.v4.jsonl"]
    anyone.configure(confine=replayed)

    anyone.run("replay", "--strict").passed()

    anyone.run("refresh").passed()
    assert anyone.files()["acp/one/session.v4.jsonl"] == before
    assert b"Host: {{hostname}}" in anyone.files()["acp/one/system-prompt.expected.md"]


def test_a_kept_agent_serves_the_next_scenario_in_its_sandbox(anyone):
    anyone.configure(reuse=True)
    for name in ("one", "two"):
        anyone.tell(name, shell(f"ls; echo {name} >{name}"), workspace={"final": True})
    anyone.run("refresh").passed()

    scenarios = anyone.run("replay", "--strict", "--jobs", "1").passed().report["scenarios"]

    assert [(one["process"], one["confinement"]) for one in scenarios] == [("fresh", "on"), ("kept", "on")]


def test_stress_still_finds_a_name_and_a_process_id(site):
    site.tell("name", shell("uname -n"))
    site.tell("pid", shell("echo $$"))
    site.run("refresh", "--only", "name").passed()

    ran = site.run("stress", "--runs", "2")

    assert [ran.failure(name)["kind"] for name in ("name", "pid")] == ["unstable", "unstable"]


def test_a_pass_that_was_not_confined_does_not_stand_for_one_that_is(site):
    site.configure(confine="off", watch=["agent.py"])
    site.add("one", [say("Hi")])
    site.run("refresh").passed()

    def status(*flags):
        return site.run("replay", "--changed", *flags).passed().scenario("one")["status"]

    assert [status(), status(), status("--confine"), status("--confine")] == ["passed", "cached"] * 2


def test_a_failure_against_a_wall_says_so_and_another_does_not(site):
    site.configure(confine="off")
    site.tell("one", shell(f"cat {site.outside}/file 2>&1"))
    site.run("refresh").passed()
    site.configure()

    ran = site.run("replay", "--allow-read", site.programs)

    assert "Name a path or a port under `allow`" in ran.output
    assert ran.scenario("one")["commands"]["rerun"].count(f"--allow-read {site.programs}") == 1
    site.configure(allow={"read": ["../outside"]})
    site.mutate("careful", "careless")
    assert site.run("replay").report["notes"] == []


@pytest.mark.parametrize(
    ("allow", "flags", "message"),
    [
        (
            {"read": ["gone"]},
            [],
            "suite.yml: compositions.default.allow.read names gone: no such file or folder",
        ),
        ({}, ["--allow-read", "gone"], "--allow-read gone: no such file or folder"),
        ({"ports": [70000]}, [], "allow.ports[0] must be a port"),
    ],
)
def test_a_wrong_allowance_is_refused(site, allow, flags, message):
    site.configure(allow=allow)
    site.add("one", [say("Hi")])

    ran = site.run("refresh", *flags)

    assert (ran.status, message in ran.output) == (2, True), ran.output


def test_a_host_that_cannot_confine_says_so_once_or_refuses(barred):
    fix = "sudo sysctl -w user.max_user_namespaces="
    barred.configure(confine="auto")
    for name in ("one", "two"):
        barred.add(name, [say("Hi")])

    ran = barred.run("refresh", "--strict").passed()

    assert (ran.output.count("were not confined"), ran.output.count(fix)) == (1, 1)
    assert ran.scenario("two")["confinement"] == "unavailable"
    for confine, flags in (("require", []), ("off", ["--confine"])):
        barred.configure(confine=confine)
        refused = barred.run("replay", *flags)
        assert (refused.status, "requires confinement" in refused.output, fix in refused.output) == (
            2,
            True,
            True,
        )
    assert barred.run("replay").passed().report["notes"] == []


@pytest.mark.parametrize(
    ("setting", "why", "fix"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "", "apparmor_restrict_unprivileged_userns=0"),
        ("kernel/other", "/usr: Function not implemented", "Linux 5.12"),
        ("kernel/other", "making namespaces: Operation not permitted", "seccomp=unconfined"),
    ],
)
def test_each_obstacle_has_its_fix(tmp_path, setting, why, fix):
    (tmp_path / "kernel").mkdir()
    (tmp_path / setting).write_text("1\n")

    assert fix in sandbox.fix_for(why, tmp_path)


def test_other_systems_cannot_confine(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")

    assert sandbox.obstacle([])[0] == "that needs Linux"


def test_init_writes_a_suite_that_runs_the_projects_agent_confined(site):
    shutil.move(site.suite / "agent.py", site.folder)
    shutil.rmtree(site.suite)
    (site.programs / "my-agent").write_text(f'#!/bin/sh\nexec {sys.executable} {site.folder}/agent.py "$@"\n')
    (site.programs / "my-agent").chmod(0o755)
    site.run("init", "--command", "my-agent").passed()
    site.run("new", "hello", "--prompt", "Say hi", "--reply", "Hi").passed()

    ran = site.run("refresh").passed()

    assert "confine" not in yaml.safe_load((site.suite / "suite.yml").read_text())["compositions"]["default"]
    assert (ran.scenario("hello")["confinement"], ran.scenario("hello")["allowed"]["read"]) == (
        "on",
        [str(site.folder)],
    )
    assert "confined, and could also read" in (site.out / "report.html").read_text()
