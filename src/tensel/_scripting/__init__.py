"""Per-frame scripts that reload when they are saved."""

from tensel._scripting.host import ScriptHost

__all__ = ["ScriptHost"]
