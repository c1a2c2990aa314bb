import shutil

from snapshot.evidence import comparison
from snapshot.suite import discover
from snapshot.suite.fixtures import Tree
from snapshot.suite.workspace import WorkspaceEntry
from tests.support import made


def test_once_the_evidence_is_read_comparing_needs_no_file(project):
    header = {**made.PIN, "childSystemPrompts": [1], "childToolSchemas": [1]}
    project.add("pin", header=header, workspace={"final": True})
    first = made.run(made.role(1, prompts=["Be a child."], tools=[made.OTHER_TOOLS]))
    made.stored(project, pin=first)
    child, files = made.role(1, prompts=["Be small."]), [WorkspaceEntry("new.txt", "text")]
    second = made.run(child, reply="Bye", frames=made.FRAMES[:1], files=files)
    scenario = discover.load_suite(project.suite).scenarios["acp/pin"]
    expected = comparison.read_expected(scenario, second, Tree(project.suite))
    same = comparison.read_expected(scenario, first, Tree(project.suite))

    shutil.rmtree(project.suite)

    kinds = {failure.kind for failure in comparison.differences(scenario, expected, second)}
    assert kinds == {"prompt", "schemas", "log", "transcript", "workspace"}
    assert comparison.differences(scenario, same, first) == []
