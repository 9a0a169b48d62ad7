"""Skips for what a system cannot do."""

import os

import pytest


def symlink(target, link):
    """`os.symlink`, or a skip. Windows allows links only in its developer mode, and Wine only pretends."""
    try:
        os.symlink(target, link)
    except OSError as error:
        if getattr(error, "winerror", None) is None:
            raise
    if not os.path.islink(link):
        pytest.skip("this system makes no symbolic links")
