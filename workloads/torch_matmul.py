# /// script
# requires-python = ">=3.9"
# dependencies = ["torch"]
# ///
"""Time a linear layer's matrix product in torch, from one row (decoding) to a batch."""

import argparse
import itertools
import sys
import time

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
CALLS_PER_WAIT = 1 if DEVICE == "cpu" else 20  # on a GPU, waiting costs more than a small product


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 8, 128])
    parser.add_argument("--widths", type=int, nargs="+", default=[512, 2048])
    parser.add_argument(
        "--dtype",
        default="float32" if DEVICE == "cpu" else "float16",
        choices=["float32", "float16", "bfloat16"],
    )
    parser.add_argument("--threads", type=int, default=1, help="on a CPU; more are noisy on a busy machine")
    parser.add_argument("--seconds", type=float, default=0.1, help="how long to repeat each shape")
    options = parser.parse_args()
    if min(*options.rows, *options.widths, options.threads) < 1:
        parser.error("sizes must be positive")
    return options


def products(inputs, weights):
    for _ in range(CALLS_PER_WAIT):
        result = torch.nn.functional.linear(inputs, weights)
    if DEVICE != "cpu":
        getattr(torch, DEVICE).synchronize()
    return result


def measure(options, width, rows):
    """Print the time of one shape, and return the mean magnitude of its result."""
    dtype = getattr(torch, options.dtype)
    inputs = (torch.rand(rows, width) - 0.5).to(DEVICE, dtype)
    weights = (torch.rand(width, width) - 0.5).to(DEVICE, dtype)
    result = products(inputs, weights)

    calls, elapsed, start = 0, 0.0, time.perf_counter()
    while not calls or elapsed < options.seconds:
        products(inputs, weights)
        calls, elapsed = calls + CALLS_PER_WAIT, time.perf_counter() - start
    print(f"{rows}x{width} by {width}x{width}: {elapsed / calls * 1e3:.5f} ms")
    return result.float().abs().mean().item()


def main():
    options = parse_options()
    print(f"device: {DEVICE}", file=sys.stderr)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    magnitudes = [measure(options, *shape) for shape in itertools.product(options.widths, options.rows)]
    # Few digits, since half precision rounds differently from one kernel to the next.
    print(f"checksum: {sum(magnitudes):.3e}")


if __name__ == "__main__":
    main()
