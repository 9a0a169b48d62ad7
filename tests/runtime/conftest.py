import pytest

from tests.runtime.tracing import Trace


@pytest.fixture
def trace(ctx, monkeypatch):
    return Trace(ctx, monkeypatch)
