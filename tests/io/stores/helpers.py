import json
from pathlib import Path

from dasksim.io.stores.location import LOCK
from dasksim.io.stores.tiles import RECEIPTS

KEY, SECRET = "dummy-key-id", "dummy-secret-value"
HERE = Path(__file__).parent


def files(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def flip_a_bit(chunk):
    data = bytearray(chunk.read_bytes())
    data[len(data) // 2] ^= 4
    chunk.write_bytes(data)


def receipt(store, tile):
    [found] = store.glob(f"{RECEIPTS}/*-{tile}-*")
    return found


def foreign_lock(job=None):
    """The key and bytes of a lock that a process of another machine holds."""
    holder = {"token": "t", "job": job, "host": "node7", "machine": "m", "pid": 1, "started": 0}
    return LOCK, json.dumps(holder).encode()
