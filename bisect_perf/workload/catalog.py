"""The workloads that come with the tool."""

from pathlib import Path


def shipped_workloads() -> dict[str, Path]:
    """Each script by the name it is run with, such as "mlx-quantized-step"."""
    folder = Path(__file__).with_name("shipped").resolve()
    return {script.stem.replace("_", "-"): script for script in sorted(folder.glob("*.py"))}
