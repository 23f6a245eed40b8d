"""Puts a forked process into a Bubblewrap sandbox. Starting Python inside one would import PyTorch again."""

import ctypes
import errno
import fcntl
import json
import os
import platform
import struct
import subprocess
import sys

from .linux import check, libc

_NS_GET_USERNS = 0xB701
_PR_CAPBSET_DROP = 24
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION = 0x20080522

# For each processor: its audit code, the numbers of seccomp and sched_setaffinity, and those of the calls that go.
# io_uring works on other cores, and ptrace and userfaultfd change what it means for a process to be stopped.
_SYSTEM_CALLS = {"x86_64": (0xC000003E, 317, 203, (425, 101, 323)), "aarch64": (0xC00000B7, 277, 122, (425, 117, 282))}
_FIRST_X32_CALL = 0x40000000


class Sandbox:
    """Namespaces, held open by an idle first process. When that dies, so does everything inside."""

    def __init__(self, command: list[str], folder: str) -> None:
        info, info_end = os.pipe()
        # A process may trace only those whose capabilities it has, so one harmless capability protects the holder.
        holder = ["--as-pid-1", "--cap-add", "CAP_WAKE_ALARM", "--info-fd", str(info_end), "cat"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([*command, *holder], cwd=folder, stdin=pipe, stdout=pipe, pass_fds=[info_end])
        os.close(info_end)
        assert self.process.stdin and self.process.stdout
        os.write(self.process.stdin.fileno(), b".")
        if not self.process.stdout.read(1):
            raise RuntimeError("Bubblewrap could not make a sandbox")
        with open(info) as facts:
            self.holder: int = json.load(facts)["child-pid"]
        self.close = self.process.stdin.close


def enter(holder: int) -> None:
    """Joins the holder's namespaces. Only children forked afterwards are in its process namespace."""
    spaces = {name: os.open(f"/proc/{holder}/ns/{name}", os.O_RDONLY) for name in ("net", "ipc", "uts", "pid", "mnt")}
    # Without root, Bubblewrap nests two user namespaces, and the outer one owns the others.
    owner, user = fcntl.ioctl(spaces["mnt"], _NS_GET_USERNS), os.open(f"/proc/{holder}/ns/user", os.O_RDONLY)
    if not os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user")):
        check(libc.setns(owner, 0))
    for space in spaces.values():
        check(libc.setns(space, 0))
    if not os.path.sameopenfile(user, owner):
        check(libc.setns(user, 0))

    capability = 0
    while libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0) == 0:
        capability += 1
    check(libc.capset(struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24)))


def filter_system_calls() -> None:
    """From now on, here and in all descendants, a change of affinity does nothing, and a few calls are absent."""
    architecture, seccomp, set_affinity, removed = _SYSTEM_CALLS[platform.machine()]
    load, if_equal, if_at_least, finish = 0x20, 0x15, 0x35, 0x06
    allow, pretend, absent = ((finish, 0, 0, action) for action in (0x7FFF0000, 0x50000, 0x50000 | errno.ENOSYS))
    # Each step is an operation, how many steps to skip if true and if false, and a value.
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), absent]
    steps += [(load, 0, 0, 0), (if_at_least, 0, 1, _FIRST_X32_CALL), absent]
    steps += [step for number in removed for step in ((if_equal, 0, 1, number), absent)]
    steps += [(if_equal, 0, 1, set_affinity), pretend, allow]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    check(libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    # Without this flag some versions of Linux slow a filtered process down. gVisor refuses it.
    as_filter, keep_speculation = 1, 4
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    if libc.syscall(seccomp, as_filter, keep_speculation, program) < 0:
        check(libc.syscall(seccomp, as_filter, 0, program))


if __name__ == "__main__":
    # Fails unless this machine lets the given command make a sandbox, and lets a process join it.
    enter(Sandbox(sys.argv[1:], ".").holder)
