"""Breaks a write in any Python process that has this folder on its path.

A test arms a fault by creating a file of that name in $HPO_FAULTS. A kill takes its file away.
"""

import errno
import os
import signal
from pathlib import Path

_fsync = os.fsync
_faults = Path(os.environ["HPO_FAULTS"])


def _fsync_or_break(descriptor):
    path = os.path.realpath(f"/proc/self/fd/{descriptor}")
    on_worker = "/trials/" in path
    size = os.fstat(descriptor).st_size
    is_checkpoint = on_worker and b'\\"checkpoint\\"' in Path(path).read_bytes()[:200]
    for fault, applies in (
        ("kill-in-ledger", path.endswith(".jsonl")),
        ("kill-in-checkpoint", is_checkpoint),
    ):
        if applies and (_faults / fault).exists():
            os.ftruncate(descriptor, size - 20)
            (_faults / fault).unlink()
            os.kill(os.getpid(), signal.SIGKILL)
    if on_worker and (_faults / "disk-full").exists():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if on_worker and (_faults / "bug").exists():
        raise ZeroDivisionError("a planted bug")
    _fsync(descriptor)


os.fsync = _fsync_or_break
