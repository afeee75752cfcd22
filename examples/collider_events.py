"""The most typical and the most unusual collider events, by the energy mover's distance.

    python examples/collider_events.py events.npz

The file has each particle's four-momentum (px, py, pz, E) as `p4`, and as `offsets` the row at
which each event starts, and where the last ends. A particle is a point at its rapidity and azimuth,
weighted by its transverse momentum. The distance is then in the units of the momenta.
"""

import argparse
import math

import numpy as np

import dasksim


def main(path: str, radius: float) -> None:
    with np.load(path) as file:
        (px, py, pz, energy), counts = file["p4"].T, np.diff(file["offsets"])
    places = np.c_[np.arctanh(pz / energy), np.arctan2(py, px)]
    events = dasksim.from_ragged(places, counts, weights=np.hypot(px, py))

    result = dasksim.pairwise(
        events,
        measure=f"energy-movers(R={radius}, beta=1)",
        metric=dasksim.metrics.Periodic([None, 2 * math.pi]),
    ).compute()
    mean = (result.distance.sum("other") / (len(events) - 1)).to_pandas()
    print(f"{result.measure}: an event's mean distance from the others")
    print(f"most typical  {mean.idxmin()}  {mean.min():.2f}")
    print(f"most unusual  {mean.idxmax()}  {mean.max():.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", help="the .npz file")
    parser.add_argument("--radius", type=float, default=4.0, help="R: half the widest gap or more")
    given = parser.parse_args()
    main(given.path, given.radius)
