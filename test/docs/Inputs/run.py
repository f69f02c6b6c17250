"""Usage: run.py ROOT TEMP [PAGE...]

Runs the `sh` and `console` blocks of each page, in a folder that has the CMake example and the sample files
of `all` and of the page's own name. In a `console` block the output must match, where `…` stands for any text.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

root, temp = (Path(path).resolve() for path in sys.argv[1:3])
samples = Path(__file__).parent
mpirun_flags = (root / "test/spmd/Inputs/mpirun-flags").read_text().strip()


def folder_for(page):
    folder = temp / page.stem
    for source in (root / "examples/cmake", samples / "all", samples / page.stem):
        if source.is_dir():
            shutil.copytree(source, folder, dirs_exist_ok=True)
    for name in ("examples", "bench"):
        (folder / name).symlink_to(root / name)
    return folder


def steps(page):
    """Each script, with the output that is shown for it, if any."""
    for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", page.read_text(), re.M | re.S):
        if kind == "sh":
            yield block, None
        else:
            yield from re.findall(r"^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", block, re.M | re.S)


def fault(script, shown, folder):
    script = script.replace("mpirun ", f"mpirun {mpirun_flags} ")
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, text=True, timeout=300,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          env={**os.environ, "OMP_NUM_THREADS": "2"})
    if shown is None:
        return done.returncode and f"failed:\n{done.stdout[-2000:]}"
    pattern = ".*".join(re.escape(part.strip()) for part in shown.split("…"))
    if not re.fullmatch(pattern, done.stdout.strip(), re.S) or done.returncode and "error" not in shown:
        return f"printed, with status {done.returncode}:\n{done.stdout}"


pages = [root / page for page in sys.argv[3:]] or [root / "README.md", *sorted(root.glob("docs/*.md"))]
count = failures = 0
for page in pages:
    folder = folder_for(page)
    for script, shown in steps(page):
        count += 1
        if message := fault(script, shown, folder):
            failures += 1
            print(f"{page.name}:\n{script}\n{message}\n")
print(f"{failures} of {count} examples failed")
sys.exit(failures > 0 or count == 0)
