# /// script
# requires-python = ">=3.9"
# dependencies = ["llama-cpp-python"]
# ///
"""Time llama-cpp-python per token, on a random model so thin that nearly all of it is overhead."""

import argparse
import importlib.metadata
import random
import re
import struct
import tempfile
import time
import zlib
from pathlib import Path

from llama_cpp import Llama

WIDTH = 32
HIDDEN = 96  # what the older format derives from the width
LAYERS = 32  # the fewest that the older loader accepts
END_OF_TEXT = 2
FIRST_BYTE_TOKEN = 3
LAST_WITHOUT_GGUF = (0, 1, 78)

# The name in GGUF, the name in the older GGJT format, and the shape with the row length first.
LAYER_TENSORS = [
    ("attn_norm", "attention_norm", (WIDTH,)),
    ("attn_q", "attention.wq", (WIDTH, WIDTH)),
    ("attn_k", "attention.wk", (WIDTH, WIDTH)),
    ("attn_v", "attention.wv", (WIDTH, WIDTH)),
    ("attn_output", "attention.wo", (WIDTH, WIDTH)),
    ("ffn_norm", "ffn_norm", (WIDTH,)),
    ("ffn_gate", "feed_forward.w1", (WIDTH, HIDDEN)),
    ("ffn_down", "feed_forward.w2", (HIDDEN, WIDTH)),
    ("ffn_up", "feed_forward.w3", (WIDTH, HIDDEN)),
]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocab", type=int, default=32000, help="sampling costs grow with it")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if min(options.tokens, options.threads) < 1 or options.vocab < 512:
        parser.error("sizes must be positive, and --vocab at least 512")
    return options


def tensors(vocab):
    """Both names, the shape and the float32 data of every tensor."""
    layout = [
        ("token_embd", "tok_embeddings", (WIDTH, vocab)),
        ("output_norm", "norm", (WIDTH,)),
        ("output", "output", (WIDTH, vocab)),
    ]
    for layer in range(LAYERS):
        layout += [
            (f"blk.{layer}.{new}", f"layers.{layer}.{old}", shape) for new, old, shape in LAYER_TENSORS
        ]
    source = random.Random(0)
    small_exponent = bytes(byte & 0x80 | 0x3D for byte in range(256))  # either sign, 1/32 to 1/8
    for new, old, shape in layout:
        data = bytearray(struct.pack("<f", 1) * WIDTH)
        if len(shape) == 2:
            data = bytearray(source.randbytes(4 * shape[0] * shape[1]))
            data[3::4] = data[3::4].translate(small_exponent)
        if new == "output":  # only whole words are ever likely, so the text neither ends nor is held back
            size = 4 * WIDTH * (FIRST_BYTE_TOKEN + 256)
            data[:size] = bytes(size)
        yield f"{new}.weight", f"{old}.weight", shape, data


def pad(file):
    file.write(bytes(-file.tell() % 32))


def write_gguf(file, vocab):
    def text(value):
        return struct.pack("<Q", len(value.encode())) + value.encode()

    def typed(value):
        if isinstance(value, str):
            return 8, text(value)
        if isinstance(value, list):
            kind = 5 if isinstance(value[0], int) else typed(value[0])[0]
            return 9, struct.pack("<IQ", kind, len(value)) + b"".join(typed(item)[1] for item in value)
        return (4, struct.pack("<I", value)) if isinstance(value, int) else (6, struct.pack("<f", value))

    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = [2, 3, 3] + [6] * 256 + [1] * (vocab - len(tokens))  # unknown, control, byte, normal
    tokens += [f"▁w{number}" for number in range(len(tokens), vocab)]
    fields = {
        "general.architecture": "llama",
        "llama.context_length": 1 << 20,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": HIDDEN,
        "llama.block_count": LAYERS,
        "llama.attention.head_count": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-6,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.scores": [0.0] * vocab,
        "tokenizer.ggml.token_type": kinds,
        "tokenizer.ggml.eos_token_id": END_OF_TEXT,
    }
    every = list(tensors(vocab))
    file.write(b"GGUF" + struct.pack("<IQQ", 2, len(every), len(fields)))
    for key, value in fields.items():
        kind, encoded = typed(value)
        file.write(text(key) + struct.pack("<I", kind) + encoded)
    offset = 0
    for name, _, shape, data in every:
        file.write(text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, offset))
        offset += len(data)
    pad(file)
    file.writelines(data for *_, data in every)


def write_ggjt(file, vocab):
    file.write(b"tjgg" + struct.pack("<8I", 1, vocab, WIDTH, WIDTH, 1, LAYERS, WIDTH, 0))
    tokens = [b"?", b"", b"", *(bytes([byte]) for byte in range(256))]
    tokens += [f" w{number}".encode() for number in range(len(tokens), vocab)]
    file.writelines(struct.pack(f"<I{len(token)}sf", len(token), token, 0) for token in tokens)
    for _, name, shape, data in tensors(vocab):
        file.write(struct.pack(f"<III{len(shape)}I", len(shape), len(name), 0, *shape) + name.encode())
        pad(file)
        file.write(data)


def load_model(folder, options):
    version = tuple(map(int, re.findall(r"\d+", importlib.metadata.version("llama-cpp-python"))[:3]))
    path = Path(folder, "model.bin")
    with path.open("wb") as file:
        (write_gguf if version > LAST_WITHOUT_GGUF else write_ggjt)(file, options.vocab)
    return Llama(
        str(path),
        n_ctx=options.tokens + 32,
        n_threads=options.threads,
        n_gpu_layers=LAYERS + 1,
        verbose=False,
    )


def complete(model, prompt, tokens):
    """Goes through the sampler, which has one token to choose from. Reading logits waits for the device."""
    return model(prompt, max_tokens=tokens, top_k=1, repeat_penalty=1.0)


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory() as folder:
        model = load_model(folder, options)
        complete(model, "warm", 2)
        start = time.perf_counter()
        answer = complete(model, "go", options.tokens)
        seconds = time.perf_counter() - start
    print(f"time per token: {seconds / answer['usage']['completion_tokens'] * 1e3:.4f} ms")
    print(f"checksum: {zlib.crc32(answer['choices'][0]['text'].encode())}")


if __name__ == "__main__":
    main()
