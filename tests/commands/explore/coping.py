"""A suite whose agent is sound, unless it is given one of its seeded faults."""

import shutil

from tests.support.project import ROOT, TEST_AGENT, Project

AGENT = ROOT / "tests/support/coping_agent.py"
TOOLS = {
    "read": {"tool": "read", "arguments": {"path": "{{path}}"}},
    "write": {"tool": "write", "arguments": {"path": "{{path}}", "content": "{{content}}"}},
    "edit": {"tool": "edit", "arguments": {"path": "{{path}}", "old": "{{old}}", "new": "{{new}}"}},
    "shell": {"tool": "shell", "arguments": {"command": "{{command}}"}},
}
HEADLESS = {"profiles": ["headless"], "args": {"headless": ["--print", "{{task}}"]}}


def composition(fault="", **more):
    return {"env": {**TEST_AGENT["env"], "FAULT": fault}, "tools": TOOLS, **more}


def project_with(folder, fault="", **more):
    project = Project(folder, **composition(fault, **more))
    shutil.copy(AGENT, project.suite / "agent.py")
    return project


def findings(ran):
    return [(one["rule"], one["subject"]) for one in ran.report["findings"]]
