"""Usage: on-terminal.py PIPE COMMAND...

Runs the command on a terminal, feeds the pipe once it has shown something, and prints all that it showed.
"""

import os
import pty
import signal
import subprocess
import sys

signal.alarm(120)
screen, terminal = pty.openpty()
child = subprocess.Popen(sys.argv[2:], stdout=terminal, stderr=terminal)
shown = os.read(screen, 4096)
with open(sys.argv[1], "w") as pipe:
    pipe.write("\n")
child.wait()
while not shown.endswith(b"\n"):
    shown += os.read(screen, 4096)
print(shown)
