"""Where systems and well-known programs keep things. The names of caches only choose what is tried."""

import os
import re

# These hold no file of the user's.
SYSTEM = (
    *("/bin", "/dev", "/etc", "/lib", "/lib64", "/nix", "/proc", "/sbin", "/snap", "/sys", "/usr"),
    *("/Applications", "/Library", "/System", "/opt/homebrew", "/var/cache", "/private/etc"),
)
SHARED_MEMORY = "/dev/shm"
TEMPORARY = ("/tmp", "/var/tmp", SHARED_MEMORY)
CACHE_HOMES = (".cache", "Library/Caches")  # in the home folder
_CACHE_NAMES = frozenset([".aesara", ".cupy", ".hypothesis", ".nv", ".pytensor", ".theano", ".triton"])
# Folders of caches and downloads, by the variable that moves each from its place in the cache home.
HUB_HOMES = {"HF_HOME": "huggingface", "TORCH_HOME": "torch"}
# All revisions share these, by the variable that names their parent.
DOWNLOADS = {
    "HF_HOME": ("hub", "xet", "datasets/downloads"),
    "TORCH_HOME": ("hub", "checkpoints", "sentence_transformers"),
    "XDG_CACHE_HOME": ("clip", "kagglehub", "llama.cpp", "modelscope", "whisper"),
    "HOME": (
        *(".keras/datasets", ".keras/models", ".ollama", "Library/Caches/llama.cpp", "nltk_data"),
        *("scikit_learn_data", "seaborn-data", "tensorflow_datasets"),
    ),
}
DOWNLOAD_VARIABLES = (
    *("HF_HUB_CACHE", "HF_XET_CACHE", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE", "KAGGLEHUB_CACHE"),
    *("LLAMA_CACHE", "MODELSCOPE_CACHE", "TIKTOKEN_CACHE_DIR"),
)
OFFLINE_VARIABLES = {"HF_HUB_OFFLINE": "1"}  # or else it tries again and again
HUB_FOLDER = re.compile(r"(models|datasets)--.+")  # a download wherever it lies
CREDENTIALS = {
    "HF_HOME": ("token", "stored_tokens", "accelerate"),
    "HOME": (".aws", ".azure", ".config/gcloud", ".docker", ".gnupg", ".kube", ".netrc", ".ssh"),
}
# In the home folder, these hold a folder for each of many programs.
HOME_SHELVES = (".config", ".local", ".local/share", ".local/state", "Library", "Library/Application Support")
HOME_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_CACHE_VARIABLES = ("TORCH_EXTENSIONS_DIR", "TRITON_HOME")  # besides those with CACHE in their names
# Left unset, these caches go into the environment, which outlives a run's state.
CACHES_BESIDE_CODE = ("NUMBA_CACHE_DIR",)
# Large, and other programs' own.
_BULKY = frozenset([".git", ".hg", ".nox", ".pixi", ".tox", ".venv", "node_modules", "site-packages", "venv"])


def sounds_like_a_cache(name: str) -> bool:
    return name in _CACHE_NAMES or any(word in name.lower() for word in ("cache", "torchinductor"))


def names_a_cache(variable: str) -> bool:
    is_cache = "CACHE" in variable or variable in (*HUB_HOMES, *_CACHE_VARIABLES)
    return is_cache and not variable.startswith("PERF_BISECT")


def is_bulky(path: str) -> bool:
    return not _BULKY.isdisjoint(path.split(os.sep))


GPU_DRIVER = re.compile(
    r"/(libcuda\.so|libamdhip64|libze_loader|libnvidia-|AGXMetal|AMDRadeon|AppleIntel\w*MTL)"
)
