"""Command lines and environments, for Windows too."""

import struct
import subprocess

import pytest

from snapshot.agent import launcher, process_tree
from snapshot.base.errors import AgentError

NPM = r"C:\Program Files\my tools"
ENV = {"PATH": f'relative;;"{NPM}";C:\\bin', "PATHEXT": ".EXE;.CMD;", "COMSPEC": r"C:\Windows\cmd.exe"}


def on_windows(argv, *present, env=ENV):
    return launcher.resolve(argv, env, windows=True, exists=present.__contains__)


def test_a_launcher_in_a_folder_with_a_space_runs_through_cmd():
    argv = on_windows(["agent", "two words"], rf"{NPM}\agent", rf"{NPM}\agent.cmd", r"C:\bin\agent.exe")

    assert subprocess.list2cmdline(argv) == rf'C:\Windows\cmd.exe /d /c call "{NPM}\agent.cmd" "two words"'


@pytest.mark.parametrize("program", ["agent", "agent.exe", r"C:\bin\agent", "C:/bin/agent.exe"])
def test_pathext_gives_the_order_and_a_program_takes_any_argument(program):
    argv = on_windows([program, 'a & "b"'], r"C:\bin\agent.cmd", r"C:\bin\agent.exe")

    assert argv == [r"C:\bin\agent.exe", 'a & "b"']


def test_a_dot_in_a_name_is_not_an_ending_and_pathext_has_a_default():
    assert on_windows(["py3.11"], r"C:\py3.11.exe", env={"PATH": "C:\\"}) == [r"C:\py3.11.exe"]


@pytest.mark.parametrize("character", '"%!^&|<>\n')
def test_what_cmd_would_interpret_is_refused(character):
    with pytest.raises(AgentError, match=r"cmd\.exe would interpret"):
        on_windows(["agent", f"a{character}b"], r"C:\bin\agent.cmd")
    with pytest.raises(AgentError, match=r"cmd\.exe would interpret"):
        on_windows([rf"C:\a{character}b\agent"], rf"C:\a{character}b\agent.cmd")


@pytest.mark.parametrize("program", ["agent", "./agent"])
def test_a_program_is_never_taken_from_the_working_folder(program):
    with pytest.raises(AgentError, match="is not an executable file"):
        launcher.resolve([program], {"PATH": ".::bin"}, windows=False, exists=lambda _: True)


def test_the_windows_environment_has_its_own_profile_and_no_more_than_programs_need():
    host = {
        "PATH": "p",
        "SYSTEMROOT": "s",
        "APPDATA": "real",
        "USERPROFILE": "real",
        "A_KEY": "real",
        "OK": "1",
    }

    env = launcher.base_environment(host, ["OK", "UNSET"], r"C:\r\home", r"C:\r\tmp", windows=True)

    assert "real" not in env.values()
    assert (env["SYSTEMROOT"], env["OK"], env["TEMP"]) == ("s", "1", r"C:\r\tmp")
    assert (env["USERPROFILE"], env["APPDATA"]) == (r"C:\r\home", r"C:\r\home\AppData\Roaming")


def test_a_value_is_never_read_as_a_placeholder():
    assert launcher.expand(["{{task}}"], {"task": "{{modelKey}}", "modelKey": "key"}) == ["{{modelKey}}"]


@pytest.mark.parametrize(("bytes_", "layout"), [(8, "<qqI4xQQI4xQII6Q4Q"), (4, "<qqIIIIIII4x6Q4I")])
def test_job_limits_have_the_layout_that_windows_documents(bytes_, layout):
    fields = struct.unpack(layout, process_tree.job_limits(bytes_))

    assert fields[2] == sum(fields) == 0x2000
