"""The demo library's files at each of its commits."""

from collections.abc import Iterator

PYPROJECT = """\
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "wordtally"
version = "1.0"
"""

# In the tree, so that builds need no network.
BACKEND = """\
import zipfile


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name, info = "wordtally-1.0-py3-none-any.whl", "wordtally-1.0.dist-info/"
    with zipfile.ZipFile(f"{wheel_directory}/{name}", "w") as wheel:
        wheel.write("wordtally.py")
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: wordtally\\nVersion: 1.0\\n")
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        files = [*wheel.namelist(), info + "RECORD"]
        wheel.writestr(info + "RECORD", "".join(f"{file},,\\n" for file in files))
    return name
"""

SCRIPT = """\
import time

import wordtally

text = " ".join(f"Word{n * n % 401}" for n in range(20_000))

start = time.perf_counter()
for _ in range(5):
    words = wordtally.vocabulary(text)
print(f"vocabulary: {(time.perf_counter() - start) * 1000 / 5:.2f} ms per call")
print(len(words), "words")
"""

LIBRARY = '''\
"""Word statistics."""

STOP_WORDS = frozenset({stop_words})


def words(text):
    return [word for word in text.lower().split() if word not in STOP_WORDS]


{vocabulary}'''

WITH_A_SET = """\
def vocabulary(text):
    return list(set(words(text)))
"""

WITH_A_LIST = """\
def vocabulary(text):
    seen = []
    for word in words(text):
        if word not in seen:
            seen.append(word)
    return seen
"""

CULPRIT_SUBJECT = "Keep the vocabulary in order of first use"
STOP_WORDS = "a an and as at by for from in is it of on or the to".split()  # noqa: SIM905
STATISTICS = {
    "count": "len(words(text))",
    "longest": 'max(words(text), key=len, default="")',
    "shortest": 'min(words(text), key=len, default="")',
    "letters": "sum(map(len, words(text)))",
    "mean_length": "letters(text) / max(1, count(text))",
    "variety": "len(vocabulary(text)) / max(1, count(text))",
    "initials": "sorted({word[0] for word in words(text)})",
    "numbers": "[word for word in words(text) if word.isdigit()]",
    "palindromes": "[word for word in vocabulary(text) if word == word[::-1]]",
    "pairs": "list(zip(words(text), words(text)[1:]))",
    "lines": "len(text.splitlines())",
    "reading_minutes": "count(text) / 230",
}


def commits() -> Iterator[tuple[str, dict[str, str]]]:
    """Each commit's subject, and the files that it writes."""
    stop_words, vocabulary, functions, readme = STOP_WORDS[:2], WITH_A_SET, "", "# wordtally\n\n"

    def library() -> dict[str, str]:
        return {"wordtally.py": LIBRARY.format(stop_words=stop_words, vocabulary=vocabulary) + functions}

    yield "Start wordtally", {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, **library()}
    for number, (name, expression) in enumerate(STATISTICS.items()):
        functions += f"\n\ndef {name}(text):\n    return {expression}\n"
        yield f"Add {name}()", library()
        readme += f"- `{name}(text)`\n"
        yield f"Document {name}()", {"README.md": readme}
        if number == 7:
            vocabulary = WITH_A_LIST
            yield CULPRIT_SUBJECT, library()
        stop_words = STOP_WORDS[: len(stop_words) + 1]
        yield f'Ignore "{stop_words[-1]}"', library()
    for word in STOP_WORDS[len(stop_words) :]:
        stop_words = [*stop_words, word]
        yield f'Ignore "{word}"', library()
