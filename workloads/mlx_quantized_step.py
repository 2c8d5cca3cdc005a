# /// script
# requires-python = ">=3.9"
# dependencies = [
#     "mlx; sys_platform == 'darwin'",
#     "mlx[cpu]; sys_platform == 'linux'",
# ]
# ///
"""Time one token's step through a stack of quantized feed-forward layers in MLX."""

import argparse
import sys
import time

import mlx.core as mx


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=1024, help="a multiple of 64")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--bits", type=int, default=4, choices=[2, 4, 8])
    parser.add_argument("--dtype", default="float16", choices=["float16", "bfloat16", "float32"])
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to repeat the step")
    options = parser.parse_args()
    if min(options.width, options.layers) < 1 or options.width % 64:
        parser.error("sizes must be positive, and --width a multiple of 64")
    return options


def projection(options):
    bound = (3 / options.width) ** 0.5  # keeps the variance of its input
    weights = mx.random.uniform(-bound, bound, (options.width, options.width))
    packed = mx.quantize(weights.astype(getattr(mx, options.dtype)), bits=options.bits)
    mx.eval(packed)
    return lambda x: mx.quantized_matmul(x, *packed, transpose=True, bits=options.bits)


def step(layers, x):
    for gate, up, down in layers:
        normed = x * mx.rsqrt(mx.mean(x * x) + 1e-5)
        gated = gate(normed)
        x = x + down(gated * mx.sigmoid(gated) * up(normed))
    mx.eval(x)  # waits for the device
    return x


def main():
    options = parse_options()
    print(f"device: {mx.default_device()}", file=sys.stderr)
    mx.random.seed(0)
    layers = [[projection(options) for _ in range(3)] for _ in range(options.layers)]
    token = mx.random.uniform(-1, 1, (1, options.width)).astype(getattr(mx, options.dtype))
    result = step(layers, token)

    steps, elapsed, start = 0, 0.0, time.perf_counter()
    while not steps or elapsed < options.seconds:
        step(layers, token)
        steps, elapsed = steps + 1, time.perf_counter() - start

    print(f"time per step: {elapsed / steps * 1e3:.4f} ms")
    # Few digits, since half precision rounds differently from one kernel to the next.
    print(f"checksum: {mx.abs(result.astype(mx.float32)).sum().item():.2e}")


if __name__ == "__main__":
    main()
