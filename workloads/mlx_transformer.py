# /// script
# requires-python = ">=3.9"
# dependencies = [
#     "mlx; sys_platform == 'darwin'",
#     "mlx[cpu]; sys_platform == 'linux'",
# ]
# ///
"""Prompt and generation rates of a small transformer with random weights in MLX."""

import argparse
import sys
import time

import mlx.core as mx

HEAD_WIDTH = 64


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=256, help=f"a multiple of {HEAD_WIDTH}")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--vocab", type=int, default=2048)
    parser.add_argument("--prompt", type=int, default=128, help="tokens in the prompt")
    parser.add_argument("--generate", type=int, default=32, help="tokens to generate")
    options = parser.parse_args()
    if min(vars(options).values()) < 1 or options.width % HEAD_WIDTH:
        parser.error(f"sizes must be positive, and --width a multiple of {HEAD_WIDTH}")
    return options


def weights(inputs, outputs):
    bound = (3 / inputs) ** 0.5  # keeps the variance of its input
    matrix = mx.random.uniform(-bound, bound, (outputs, inputs))
    mx.eval(matrix)
    return matrix.T


def normed(x):
    return mx.fast.rms_norm(x, mx.ones(x.shape[-1]), 1e-5)


class Layer:
    def __init__(self, width):
        self.query_key_value = weights(width, 3 * width)
        self.mix = weights(width, width)
        self.gate_up = weights(width, 4 * width)
        self.down = weights(2 * width, width)

    def __call__(self, x, past, mask):
        """The layer's output, and its keys and values with those in `past` before them."""
        length = x.shape[1]
        heads = (normed(x) @ self.query_key_value).reshape(1, length, -1, HEAD_WIDTH).transpose(0, 2, 1, 3)
        queries, keys, values = mx.split(heads, 3, axis=1)
        offset = past[0].shape[2] if past else 0
        queries, keys = (
            mx.fast.rope(part, HEAD_WIDTH, traditional=False, base=10000.0, scale=1.0, offset=offset)
            for part in (queries, keys)
        )
        if past:
            keys, values = mx.concatenate([past[0], keys], axis=2), mx.concatenate([past[1], values], axis=2)
        attended = mx.fast.scaled_dot_product_attention(
            queries, keys, values, scale=HEAD_WIDTH**-0.5, mask=mask
        )
        x = x + attended.transpose(0, 2, 1, 3).reshape(x.shape) @ self.mix
        gate, up = mx.split(normed(x) @ self.gate_up, 2, axis=-1)
        return x + (gate * mx.sigmoid(gate) * up) @ self.down, (keys, values)


class Model:
    def __init__(self, options):
        self.embedding = mx.random.uniform(-1, 1, (options.vocab, options.width))
        self.layers = [Layer(options.width) for _ in range(options.layers)]
        self.head = weights(options.width, options.vocab)

    def next_token(self, tokens, cache):
        """Extends `cache` with `tokens`, and returns once the device has finished."""
        length = tokens.shape[1]
        mask = mx.triu(mx.full((length, length), -1e9), k=1) if length > 1 else None
        x = self.embedding[tokens]
        for index, layer in enumerate(self.layers):
            x, cache[index] = layer(x, cache[index], mask)
        token = mx.argmax(normed(x[:, -1:]) @ self.head, axis=-1)
        mx.eval(token, cache)
        return token


def generate(model, prompt, count):
    """The tokens, the seconds spent on the prompt and the seconds spent after it."""
    cache = [None] * len(model.layers)
    start = time.perf_counter()
    tokens = [model.next_token(prompt, cache)]
    prompted = time.perf_counter()
    for _ in range(count):
        tokens.append(model.next_token(tokens[-1], cache))
    return tokens, prompted - start, time.perf_counter() - prompted


def main():
    options = parse_options()
    print(f"device: {mx.default_device()}", file=sys.stderr)
    mx.random.seed(0)
    model = Model(options)
    prompt = (mx.arange(options.prompt) * 31 % options.vocab)[None]
    generate(model, prompt, 2)

    tokens, prompt_seconds, generation_seconds = generate(model, prompt, options.generate)
    print(f"prompt: {options.prompt / prompt_seconds:.2f} tokens/s")
    print(f"generation: {options.generate / generation_seconds:.2f} tokens/s")
    print(f"checksum: {sum(position * token.item() for position, token in enumerate(tokens, 1))}")


if __name__ == "__main__":
    main()
