"""The hook that PyInstaller finds through the entry point in pyproject.toml."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]
