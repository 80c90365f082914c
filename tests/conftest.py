import pytest
from hypothesis import settings

from tests.harness import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def blank(tmp_path):
    """A project whose folder is not a repository yet."""
    project = Project(tmp_path)
    yield project
    project.close()


@pytest.fixture
def project(blank):
    return blank.init()
