"""cpython.py LIBRARY [SUITE...]: CPython's own tests end the same with LIBRARY as without it."""

import collections
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

SUITES = ["subprocess", "threading", "thread", "fork1", "mmap", "json", "re", "ctypes"]


def outcomes(library, suite):
    """Counts each pair of a test's name and its outcome."""
    environment = os.environ | {"LD_PRELOAD": library, "PYTHONMALLOC": "malloc"}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        command = [sys.executable, "-m", "test", "--timeout=300", f"--junit-xml={report}"]
        run = subprocess.run(
            [*command, f"test_{suite}"],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if not report.exists():
            sys.exit(f"test_{suite} died on {library or 'glibc'}:\n{run.stdout}{run.stderr}")
        counts = collections.Counter({("exit status", str(run.returncode)): 1})
        for case in ElementTree.parse(report).iter("testcase"):
            marks = [part.tag for part in case if part.tag in ("error", "failure", "skipped")]
            counts[case.get("name"), marks[0] if marks else "passed"] += 1
        return counts


def main():
    library, suites, same = sys.argv[1], sys.argv[2:] or SUITES, True
    for suite in suites:
        with ThreadPoolExecutor(2) as threads:
            expected, got = threads.map(outcomes, ["", library], [suite, suite])
        passed = sum(count for (_, outcome), count in got.items() if outcome == "passed")
        agrees = got == expected and passed > 0
        print(f"{'ok' if agrees else 'FAIL':4} test_{suite:25} {passed} passed", flush=True)
        for side, only in ("glibc", expected - got), (library, got - expected):
            for name, outcome in only:
                print(f"       only on {side}: {name}: {outcome}")
        same &= agrees
    sys.exit(not same)


main()
