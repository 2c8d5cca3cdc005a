# /// script
# requires-python = ">=3.9"
# dependencies = []  # each side of a comparison brings its own library
# ///
"""Time top-k over shapes and dtypes. The variable BACKEND is mlx or torch, by default the one installed."""

import argparse
import importlib
import importlib.util
import itertools
import math
import os
import random
import sys
import time
from array import array


class Mlx:
    def __init__(self):
        self.mx = importlib.import_module("mlx.core")
        self.device = self.mx.default_device()

    def matrix(self, integers, rows, dtype):
        floats = self.mx.array(memoryview(integers)).astype(self.mx.float32) / 2**15
        matrix = floats.astype(getattr(self.mx, dtype)).reshape(rows, -1)
        self.mx.eval(matrix)
        return matrix

    def top_k(self, matrix, k):
        values = self.mx.topk(matrix, k, axis=-1)
        self.mx.eval(values)  # waits for the device
        return values

    def numbers(self, values):
        return values.astype(self.mx.float32).flatten().tolist()


class Torch:
    def __init__(self):
        self.torch = torch = importlib.import_module("torch")
        torch.set_num_threads(1)  # as MLX on a CPU
        self.device = (
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
        self.synchronize = getattr(torch, self.device).synchronize if self.device != "cpu" else lambda: None

    def matrix(self, integers, rows, dtype):
        floats = self.torch.frombuffer(integers, dtype=self.torch.int16).float() / 2**15
        return floats.to(self.device, getattr(self.torch, dtype)).reshape(rows, -1)

    def top_k(self, matrix, k):
        values = self.torch.topk(matrix, k, dim=-1, sorted=False).values  # MLX does not sort them either
        self.synchronize()
        return values

    def numbers(self, values):
        return values.float().flatten().tolist()


BACKENDS = {"mlx": Mlx, "torch": Torch}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    dtypes = ["float32", "float16", "bfloat16"]
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 64])
    parser.add_argument("--columns", type=int, nargs="+", default=[4096, 16384])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"], choices=dtypes)
    parser.add_argument("-k", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=0.1, help="how long to repeat each case")
    options = parser.parse_args()
    if min(*options.rows, options.k) < 1 or options.k > min(options.columns):
        parser.error("sizes must be positive, and -k no more than --columns")
    return options


def load_backend():
    installed = [name for name in BACKENDS if importlib.util.find_spec(name)]
    name = os.environ.get("BACKEND", "").strip().lower() or (installed[0] if len(installed) == 1 else "")
    if name not in BACKENDS:
        sys.exit("Set BACKEND=mlx or BACKEND=torch, and install that library.")
    if name not in installed:
        sys.exit(f"BACKEND={name}, but {name} is not installed.")
    return BACKENDS[name]()


def seconds_per_call(call, least_seconds):
    call()
    calls, elapsed, start = 0, 0.0, time.perf_counter()
    while not calls or elapsed < least_seconds:
        call()
        calls, elapsed = calls + 1, time.perf_counter() - start
    return elapsed / calls


def measure(backend, options, dtype, rows, columns):
    """Print the time of one case, and return the sum of its result."""
    integers = array("h", random.Random(0).randbytes(2 * rows * columns))  # the same for both libraries
    matrix = backend.matrix(integers, rows, dtype)
    seconds = seconds_per_call(lambda: backend.top_k(matrix, options.k), options.seconds)
    print(f"{dtype} {rows}x{columns}: {seconds * 1e3:.5f} ms")
    return math.fsum(backend.numbers(backend.top_k(matrix, options.k)))


def main():
    options = parse_options()
    backend = load_backend()
    print(f"device: {backend.device}", file=sys.stderr)
    cases = itertools.product(options.dtypes, options.rows, options.columns)
    sums = [measure(backend, options, *case) for case in cases]
    print(f"checksum: {round(math.fsum(sums) * 2**15)}")  # exact: every value is a multiple of 2**-15


if __name__ == "__main__":
    main()
