"""Runs a command under a seccomp filter that refuses sock_diag, as gVisor and strict profiles do."""

import errno
import os
import socket
import sys

import seccomp

NETLINK_SOCK_DIAG = 4

rules = seccomp.SyscallFilter(seccomp.ALLOW)
rules.add_rule(
    seccomp.ERRNO(errno.EPERM),
    "socket",
    seccomp.Arg(0, seccomp.EQ, socket.AF_NETLINK),
    seccomp.Arg(2, seccomp.EQ, NETLINK_SOCK_DIAG),
)
rules.load()
os.execvp(sys.argv[1], sys.argv[1:])
