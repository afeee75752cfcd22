"""FCS files built byte by byte, with the faults that instruments write."""

from pathlib import Path

import numpy as np


def fcs_bytes(
    events, channels=None, markers=(), *, dtype="<f4", data=None, version="3.1", keywords=(),
    header_shift=(0, 0), text_shift=(0, 0), first="", tail=b"00000000",
):  # fmt: skip
    """``keywords`` replace the usual ones, and None removes one. ``first`` is raw TEXT."""
    events, dtype = np.asarray(events), np.dtype(dtype)
    count, width = events.shape
    data = events.astype(dtype).tobytes() if data is None else data
    found = {
        "$MODE": "L",
        "$DATATYPE": {"f4": "F", "f8": "D"}.get(dtype.str[1:], "I"),
        "$BYTEORD": "4,3,2,1" if dtype.str[0] == ">" else "1,2,3,4",
        "$PAR": width,
        "$TOT": count,
        "$NEXTDATA": 0,
    }
    for n, channel in enumerate(channels or [f"FL{n + 1}-A" for n in range(width)], 1):
        bits = 8 * dtype.itemsize
        found |= {f"$P{n}N": channel, f"$P{n}B": bits, f"$P{n}E": "0,0", f"$P{n}R": 2**bits}
    found |= {f"$P{n}S": marker for n, marker in enumerate(markers, 1) if marker}

    def text(begin, end):
        pairs = {"$BEGINDATA": f"{begin:08}", "$ENDDATA": f"{end:08}"} | found | dict(keywords)
        cells = (f"{k}/{str(v).replace('/', '//')}/" for k, v in pairs.items() if v is not None)
        return f"/{first}{''.join(cells)}".encode()

    start = 58 + len(text(0, 0))
    span = np.array([start, start + len(data) - 1])
    offsets = [58, start - 1, *(span + header_shift if header_shift else (0, 0)), 0, 0]
    header = f"FCS{version}    " + "".join(f"{offset:8}" for offset in offsets)
    return header.encode() + text(*span + text_shift) + data + tail


def write_fcs(path, *arguments, **options):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(fcs_bytes(*arguments, **options))
    return path


def spillover(channels, matrix):
    return ",".join(map(str, [len(channels), *channels, *np.ravel(matrix)]))
