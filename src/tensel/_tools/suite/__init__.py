"""`tensel bench --suite`: checks and times a device on seeded networks."""

from tensel._tools.suite.run import Suite
from tensel._tools.suite.wording import summary

__all__ = ["Suite", "summary"]
