import os

import pytest

import tensel as ts
from tests.shader_log import record_shaders


def pytest_addoption(parser):
    parser.addoption(
        "--slow", action="store_true", help="also run tests that download models or take minutes"
    )


def pytest_configure():
    if folder := os.environ.get("TENSEL_RECORD_SHADERS"):
        record_shaders(folder)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        for item in items:
            if "slow" in item.keywords:
                item.add_marker(pytest.mark.skip(reason="opt in with --slow"))


@pytest.fixture(scope="session")
def _session_context():
    return ts.create_context()


@pytest.fixture
def ctx(_session_context):
    """The suite's one context, made current. A test that leaves a GL error behind fails."""
    _session_context.__enter__()
    _ = _session_context.error
    yield _session_context
    _session_context.__enter__()
    assert _session_context.error == "GL_NO_ERROR"
