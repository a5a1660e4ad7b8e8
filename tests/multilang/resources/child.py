"""A child without a library. Its first argument says how it behaves, and it notes its process ids in `pids`."""

import json
import os
import subprocess
import sys
import time


def read():
    text = "".join(iter(lambda: sys.stdin.readline() or sys.exit(), "end\n"))
    return json.loads(text)


def send(**message):
    print(json.dumps(message), "end", sep="\n", flush=True)


def is_first_time():
    """Whether no child of this run has come here before."""
    try:
        os.mkdir("once")
    except FileExistsError:
        return False
    return True


def forever(text, file=sys.stdout):
    while True:
        file.write(text)


def compute(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def ignore_everything():
    grandchild = subprocess.Popen(["sh", "-c", "trap '' HUP INT TERM; exec sleep 1000"], stdin=subprocess.DEVNULL)
    with open("pids", "a") as file:
        print(os.getpid(), grandchild.pid, file=file)
    time.sleep(1000)


def emit(values, **more):
    send(command="emit", tuple=values, need_task_ids=False, **more)


BEHAVIOURS = {
    "echo": lambda tup: None,
    "busy": lambda tup: is_first_time() and compute(2.5),
    "hangs-once": lambda tup: is_first_time() and time.sleep(1000),
    "loops-once": lambda tup: is_first_time() and compute(1000),
    "dies-once": lambda tup: tup["tuple"] == ["c"] and is_first_time() and os.kill(os.getpid(), 9),
    "dies": lambda tup: sys.exit("no such table"),
    "garbage": lambda tup: print("debugging output", flush=True),
    "bad-json": lambda tup: print("{'command': 1}\nend", flush=True),
    "endless-line": lambda tup: print('{"command": "log", "msg": "', end="") or forever("x" * 65536),
    "floods-logs": lambda tup: forever('{"command": "log", "msg": "x", "level": 0}\nend\n' * 1000),
    "floods-emits": lambda tup: forever('{"command": "emit", "tuple": [1], "need_task_ids": false}\nend\n' * 1000),
    "floods-errors": lambda tup: forever("\n" * 65536, sys.stderr),
    "wrong-stream": lambda tup: emit([1], stream="other"),
    "wrong-width": lambda tup: emit([1, 2]),
    "wrong-id": lambda tup: send(command="ack", id="nonsense"),
    "stubborn": lambda tup: ignore_everything(),
    "surroundings": lambda tup: emit([[os.path.basename(os.getcwd()), os.environ.get("A"), os.environ.get("B"), conf]]),
}

handshake = read()
conf = {key: handshake["conf"].get(key) for key in ["app.key", "topology.name", "topology.message.timeout.secs"]}
open(os.path.join(handshake["pidDir"], str(os.getpid())), "w").close()
send(pid=os.getpid())
while tup := read():
    if tup["stream"] == "__heartbeat":
        send(command="sync")
        continue
    BEHAVIOURS[sys.argv[1]](tup)
    emit(tup["tuple"], anchors=[tup["id"]])
    send(command="ack", id=tup["id"])
