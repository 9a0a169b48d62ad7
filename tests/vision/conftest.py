import pytest


@pytest.fixture(autouse=True)
def _no_chosen_folder(monkeypatch):
    monkeypatch.delenv("TENSEL_MODELS", raising=False)
