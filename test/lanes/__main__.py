"""Compares many random programs, run as lanes, with the plain loop."""

import argparse
import os

from lanes.comparison import compare

parser = argparse.ArgumentParser(prog="python -m lanes", description=__doc__)
parser.add_argument("--start", type=int, default=0, help="the first seed")
parser.add_argument("--count", type=int, default=500, help="how many programs to run")
options = parser.parse_args()
os.environ.setdefault("REFLUENT_VERIFY", "1")
for seed in range(options.start, options.start + options.count):
    print(f"seed {seed}:", end=" ", flush=True)
    print(f"agrees in groups of {compare(seed)}")
