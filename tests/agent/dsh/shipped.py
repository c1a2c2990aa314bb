"""Copies of the shipped scenarios, for tests that edit them."""

import shutil

from tests.support.project import ROOT, Project

SHIPPED = ROOT / "scenarios"


def copy_of(folder, *keys):
    project = Project(folder)
    shutil.copy(SHIPPED / "suite.yml", project.suite)
    for key in keys:
        shutil.copytree(SHIPPED / key, project.suite / key, symlinks=True)
    return project
