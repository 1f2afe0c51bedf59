"""Run every speed benchmark in turn, and print their tables. Use a quiet machine.

    python benchmarks/speed.py

Each script names the peers that it needs, and skips those that are absent.
"""

import subprocess
import sys
from pathlib import Path

for script in sorted(Path(__file__).parent.glob("*_speed.py")):
    print(f"## {script.stem.removesuffix('_speed')}\n", flush=True)
    subprocess.run([sys.executable, script], check=True)
