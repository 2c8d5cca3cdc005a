"""On which device an environment computes. A wheel that cannot use the GPU falls back in silence."""

from collections.abc import Mapping

LIBRARIES = ("mlx", "torch")  # each is a topic of the probe, and a package
REMEDY = (
    "Give both the same device: set UV_TORCH_BACKEND=auto for torch wheels that fit your driver, or update "
    "the driver. If the workload is meant for the CPU, add --env CUDA_VISIBLE_DEVICES=-1."
)


def gpus_in(facts: Mapping[str, str]) -> set[str]:
    """The labels of those that show a usable one."""
    signs = {"MLX device": "GPU", "torch MPS": "available", "torch CUDA": "capability"}
    return {label for label, sign in signs.items() if sign in facts.get(label, "")}


def difference(first: Mapping[str, str], second: Mapping[str, str]) -> tuple[str, str, str] | None:
    """A label with what each says, where only one can use a GPU through a library that both have."""
    shared = {label.split()[0] for label in first} & {label.split()[0] for label in second}
    for label in sorted(gpus_in(first) ^ gpus_in(second)):
        if label.split()[0] in shared:
            return label, first.get(label, "no usable device"), second.get(label, "no usable device")
    return None
