"""Fences."""

from tensel._base.errors import DeviceError
from tensel._base.interrupts import Interruptible
from tensel._gl.api import GL

_GPU_COMMANDS_COMPLETE = 0x9117
_FLUSH_COMMANDS = 1
_TIMEOUT_EXPIRED = 0x911B
_WAIT_FAILED = 0x911D
_WAIT_NANOSECONDS = 100_000_000


class Fence:
    """Signalled once the GPU has done everything that was queued before it."""

    def __init__(self, gl: GL) -> None:
        self._gl = gl
        self._sync = gl.FenceSync(_GPU_COMMANDS_COMPLETE, 0)
        gl.Flush()

    def poll(self, nanoseconds: int = 0) -> bool:
        """Whether the fence is signalled. Never waits unless given a time."""
        if self._sync is not None:
            state = self._gl.ClientWaitSync(self._sync, _FLUSH_COMMANDS, nanoseconds)
            if state == _WAIT_FAILED:
                raise DeviceError("The GPU stopped answering. Its driver may have reset; restart the app.")
            if state != _TIMEOUT_EXPIRED:
                self.release()
        return self._sync is None

    def wait(self) -> None:
        # In rounds, so that Ctrl-C is noticed.
        with Interruptible():
            while not self.poll(_WAIT_NANOSECONDS):
                pass

    def release(self) -> None:
        sync, self._sync = self._sync, None
        if sync is not None:
            self._gl.DeleteSync(sync)
