"""The suite's own processes are outside the sandbox, so a run may not send them out on errands."""

import json

import pytest

from tests.agent.mcp.servers import PYTHON
from tests.agent.sandbox.sites import client, shell
from tests.support.project import say

FILES = {"fs": {"readTextFile": True, "writeTextFile": True}}
BOTH = pytest.mark.parametrize("confine", ["require", "off"])


def test_the_clients_files_work_inside_the_workspace_also_through_a_link(anyone):
    anyone.configure(clientCapabilities=FILES)
    script = client(
        ("fs/write_text_file", {"path": "{{cwd}}/link/new/note", "content": "noted"}),
        ("fs/read_text_file", {"path": "{{cwd}}/real/new/note"}),
    )
    expect = """
        - result: {tool: client, matches: noted}
        - file: {path: link/new/note, matches: noted}
        - run: [sh, -c, echo more >>real/new/note]
    """
    folder = anyone.tell("one", script, expect, files={"workspace/real/old": ""}, workspace={"final": True})
    (folder / "workspace/link").symlink_to("real")

    anyone.run("refresh").passed()


@BOTH
def test_a_workspace_that_is_swapped_for_a_link_leads_the_client_nowhere(site, confine):
    site.configure(confine=confine, clientCapabilities=FILES)
    swap = f"cd ..; mv snapshot-cwd tmp/; ln -s {site.outside} snapshot-cwd"
    write = client(("fs/write_text_file", {"path": "{{cwd}}/planted", "content": "x"}))
    site.tell("one", shell(swap).removesuffix("- Done\n") + write.partition("\n")[2])

    ran = site.run("refresh")

    assert "replaced the workspace with a link" in ran.failure("one")["message"]
    assert (site.outside / "planted").exists() == (confine == "off")


@BOTH
def test_an_additional_directory_is_no_way_out(site, confine):
    site.configure(confine=confine, clientCapabilities=FILES)
    site.mutate(' and not params.get("additionalDirectories")', "")
    site.mutate('{"close": {}}', '{"additionalDirectories": {}}')
    opening = [{"op": "initialize"}, {"op": "newSession", "additionalDirectories": [str(site.home)]}]
    steps = "".join(f"- step: {json.dumps(one)}\n" for one in opening)
    site.tell(
        "one",
        steps + client(("fs/read_text_file", {"path": str(site.secret)})),
        "- modelNeverSaw: the secret",
    )

    assert site.run("refresh").status == (confine == "off")


@BOTH
def test_a_link_in_the_run_folder_is_not_written_through(site, confine):
    setup = ["ln", "-s", str(site.outside / "file"), "../patch.yml"]
    site.configure(
        confine=confine,
        setups={
            "link": [
                "sh",
                "-c",
                'rm ../patch.yml; mkdir ../mcp; exec "$@"',
                "",
                *setup[:3],
                "../mcp/relay.py",
            ]
        },
        command=[*PYTHON, "{{suite}}/mcp_agent.py"],
        mcpServers={"stub": {"tools": []}},
    )
    site.add("one", [say("Hi")], workspace={"setup": "link"})

    site.run("refresh")

    assert bool((site.outside / "file").read_text()) == (confine == "off")


@BOTH
def test_a_link_among_the_suites_files_is_not_seeded_through(site, confine):
    (site.suite / "kit").mkdir()
    (site.suite / "kit/away").symlink_to(site.outside)
    site.configure(confine=confine, copy={"kit": "kit"})
    site.add("one", [say("Hi")], files={"workspace/kit/away/planted": "x"})

    site.run("refresh").passed()

    assert not (site.outside / "planted").exists()
    assert "takes kit/away" in site.run("replay", "--confine").output


def test_a_ready_file_is_not_made_through_a_link(site):
    hang = [{"kind": "hang", "readyFile": "door/x"}]
    steps = [{"op": "promptAndCancel", "text": "Go", "waitForFile": {"path": "door/x"}}]
    site.configure(setups={"link": ["ln", "-s", str(site.outside), "door"]})
    site.add("one", [say("Hi")], steps, override=hang, workspace={"setup": "link"})

    assert "snapshot-cwd/door is or lies behind a link" in site.run("refresh").output
    assert not (site.outside / "x").exists()


@BOTH
def test_a_server_cannot_redirect_the_suite_to_a_port_of_the_host(site, confine):
    elsewhere = f"http://127.0.0.1:{site.listen()[1]}/elsewhere"
    command = [*PYTHON, "{{suite}}/web_server.py", "{{port}}", elsewhere]
    servers = {"web": {"command": command, "url": "http://127.0.0.1:{{port}}/mcp"}}
    site.configure(confine=confine, command=[*PYTHON, "{{suite}}/mcp_agent.py"], mcpServers=servers)
    site.add("one", [say("Hi")])

    site.run("refresh")

    assert bool(site.heard) == (confine == "off")


@BOTH
def test_a_web_agent_cannot_name_a_port_of_the_host_as_its_own(site, confine):
    site.configure(
        confine=confine, log="dsh", command=["sh", "-c", f"echo http://127.0.0.1:{site.listen()[1]}/; cat"]
    )
    site.tell("one", "- prompt: Go\n- Hi", profile="web")

    assert "web server failed" in site.run("refresh").failure("one")["message"]
    assert bool(site.heard) == (confine == "off")
