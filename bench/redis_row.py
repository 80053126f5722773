"""The redis row: starts a server on loopback, and times a fixed stream of pipelined commands."""

import hashlib
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache

from harness import GNU_TIME, Allocator, Run

LOOPBACK = "127.0.0.1"
BATCHES, SESSIONS_PER_BATCH, KEYS = 40, 400, 12000
END_OF_BATCH = b"end of batch\r\n"


def encode(*words: str) -> bytes:
    return (f"*{len(words)}\r\n" + "".join(f"${len(w)}\r\n{w}\r\n" for w in words)).encode()


@cache
def batches() -> list[bytes]:
    """A session store: strings, hashes, lists and sorted sets that are written, read and reset."""
    choose = random.Random(1)

    def below(bound: int) -> int:
        return int(choose.random() * bound)

    def session() -> bytes:
        key, text = below(KEYS), "v" * (8 + below(16 << below(7)))
        return (
            encode("SET", f"page:{key}", text)
            + encode("APPEND", f"log:{below(KEYS)}", text[:60])
            + encode("HSET", f"user:{key}", f"field{below(8)}", text[:100], "seen", str(key))
            + encode("LPUSH", f"queue:{below(100)}", "a", "b", "c", "d", text[:200])
            + encode("LPOP", f"queue:{below(100)}", "4")
            + encode("ZADD", f"rank:{below(10)}", str(below(10000)), f"user:{key}")
            + encode("GET", f"page:{below(KEYS)}")
            + encode("DEL", f"page:{below(KEYS)}", f"user:{below(KEYS)}")
        )

    closing = encode("ECHO", END_OF_BATCH.decode().strip())
    return [
        b"".join(session() for _ in range(SESSIONS_PER_BATCH)) + closing for _ in range(BATCHES)
    ]


def converse(port: int) -> tuple[float, bytes]:
    """Sends every batch and stops the server. Returns the seconds and a digest of the replies."""
    stream, replies = batches(), bytearray()
    with socket.create_connection((LOOPBACK, port), timeout=60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        start = time.perf_counter()
        for batch in stream:
            connection.sendall(batch)
            while True:
                if not (received := connection.recv(1 << 20)):
                    raise ConnectionError("the server hung up")
                replies += received
                if replies.endswith(END_OF_BATCH):
                    break
        seconds = time.perf_counter() - start
        connection.sendall(encode("SHUTDOWN", "NOSAVE"))
    if b"\r\n-" in replies:
        raise ConnectionError("the server refused a command")
    return seconds, hashlib.sha256(replies).digest()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def run_redis(allocator: Allocator) -> Run:
    # Debian links redis with jemalloc, so glibc too has to be preloaded to come first.
    allocator = allocator._replace(library=allocator.library or "libc.so.6")
    port = free_port()
    command = ["redis-server", "--bind", LOOPBACK, "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            GNU_TIME + allocator.preloading(command),
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as server,
    ):
        assert server.stdout
        log = ""
        try:
            # Its own word that it listens proves that the port is not some other server's.
            while "Ready to accept" not in log:
                if not (line := server.stdout.readline()):
                    raise ConnectionError("the server did not start")
                log += line
            seconds, digest = converse(port)
            log += server.stdout.read()
            if server.wait():
                raise ConnectionError(f"the server's exit status was {server.returncode}")
        except OSError as error:
            sys.exit(f"redis failed under {allocator.name}: {error}\n{log}")
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
    return Run(seconds, int(log.split()[-1]) / 1024, digest)
