"""The same work in threads, forked children and subprocesses at once gives the same results."""

import hashlib
import json
import multiprocessing
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

SEEDS = range(8)


def build(seed):
    return {f"key{i}": [seed, str(i) * (i % 50), list(range(i % 20))] for i in range(4000)}


def digest(table):
    # zlib allocates and works outside the interpreter's lock, so threads really overlap.
    text = zlib.decompress(zlib.compress(json.dumps(table).encode(), 1))
    assert json.loads(text) == table
    return hashlib.sha256(text).hexdigest()


def in_subprocess(seed):
    return subprocess.check_output([sys.executable, __file__, str(seed)], text=True).strip()


def main():
    expected = [digest(build(seed)) for seed in SEEDS]
    assert len(set(expected)) == len(SEEDS)
    with ThreadPoolExecutor(6) as threads:
        tables = list(threads.map(build, SEEDS))
        threaded = threads.map(digest, tables)
        with multiprocessing.get_context("fork").Pool(2) as children:
            spawned = threads.map(in_subprocess, SEEDS[:3])
            assert children.map(digest, tables) == expected
        assert list(threaded) == expected
        assert list(spawned) == expected[:3]
    print("all agree")


if len(sys.argv) > 1:
    print(digest(build(int(sys.argv[1]))))
else:
    main()
