import shutil

import pytest

from tests.agent.mcp.servers import CLIENT, GLOSSARY
from tests.support.project import ROOT


@pytest.fixture
def suite(ground):
    """The example's server, and an agent that can use it."""
    shutil.copy(ROOT / "tests/support/mcp_agent.py", ground.suite)
    shutil.copy(ROOT / "examples/mcp-server/server.py", ground.suite)
    ground.configure(**CLIENT, mcpServers=GLOSSARY)
    return ground
