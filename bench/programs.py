"""The real programs of the benchmark, and the input that each is given."""

import random
import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial

from harness import Allocator, Run, binary
from redis_row import run_redis

Workload = Callable[[Allocator], Run]

PYTHON = """import json
d={str(i):[i,str(i)*3,{'k':i/7}] for i in range(100000)}
for _ in range(2): d=json.loads(json.dumps(d))
print(len(d))"""

LUA = (
    "local function t(d) if d==0 then return {} end return {t(d-1),t(d-1),tostring(d)} end "
    "local keep,n=t(17),0 for i=1,200 do n=n+#t(12) end print(n)"
)

PERL = (
    'for $r (1..2) { my %h; $h{"k$_"} = ["v" x ($_ % 90), $_] for 1..200000; $n += keys %h } '
    "print $n"
)

LUA_THREADS = """local thread = require "cqueues.thread"
local function serve(pipe, seed)
  local sessions, bytes = {}, 0
  for id = 1, 50000 do
    local request = {path = "/user/" .. id, headers = {host = "node" .. seed, accept = {"a", "b"}}}
    local reply = {request, function() return request.path end, ("x"):rep(id % 300)}
    sessions[id * 7919 % 5000 + 1] = reply
    bytes = bytes + #reply[2]() + #reply[3]
  end
  pipe:write(bytes, "\\n")
  pipe:flush()
end
local workers = {}
for i = 1, 4 do workers[i] = {thread.start(serve, i)} end
for _, worker in ipairs(workers) do print(assert(worker[2]:read())) worker[1]:join() end
"""

ROCKSDB = (
    "db_bench --benchmarks=fillseq,flush,seekrandom --threads=2 --num=5000 --reads=40000 "
    "--seed=1 --disable_wal --compression_type=none --mmap_read --block_size=256"
)

JQ = '[range(150000) | {id: ., name: "n\\(.)", tags: [., . + 1]}] | tojson | fromjson | length'

CPP = """#include <map>
#include <vector>
std::map<int, std::vector<long>> group(const std::vector<long> &values) {
    std::map<int, std::vector<long>> groups;
    for (long value : values) groups[value % 10].push_back(value);
    return groups;
}
"""


def smt_queries() -> str:
    """Small bit-vector questions, as a symbolic executor asks them, with a new solver for each."""
    choose = random.Random(1)
    lines = [f"(declare-const {name} (_ BitVec 16))" for name in "xyz"]
    for _ in range(24):
        a, b, c = (f"#x{int(choose.random() * 65536):04x}" for _ in range(3))
        lines += [
            f"(push) (assert (= (bvadd (bvmul x {a}) (bvxor y (bvlshr z #x0003))) {b}))",
            f"(assert (bvult (bvmul y z) (bvor x {c}))) (check-sat-using qfbv) (pop)",
        ]
    return "\n".join(lines)


def command(*words: str, stdin: str = "") -> Workload:
    return partial(Allocator.run, command=list(words), stdin=stdin.encode())


def run_rocksdb(allocator: Allocator) -> Run:
    """Of all that db_bench prints, only the counts of keys found are the same in every run."""
    with tempfile.TemporaryDirectory() as folder:
        run = allocator.run([*ROCKSDB.split(), f"--db={folder}"])
    found = re.findall(rb"\d+ of \d+ found", run.output)
    if not found:
        sys.exit(f"db_bench looked up no key under {allocator.name}")
    return run._replace(output=b", ".join(found))


def programs() -> dict[str, Workload]:
    python = ("env", "PYTHONMALLOC=malloc", "PYTHONHASHSEED=0", "/usr/bin/python3")
    return {
        "objects": command(binary("objects")),
        "python": command(*python, "-c", PYTHON),
        "lua": command("lua5.4", "-e", LUA),
        "perl": command("env", "PERL_HASH_SEED=0", "perl", "-e", PERL),
        "jq": command("jq", "-n", JQ),
        "z3": command("z3", "-in", stdin=smt_queries()),
        "g++": command("g++", "-O1", "-S", "-o", "-", "-x", "c++", "-", stdin=CPP),
        "redis": run_redis,
        "lua-threads": command("lua5.4", "-e", LUA_THREADS),
        "rocksdb": run_rocksdb,
    }
