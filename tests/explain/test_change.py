import subprocess

import pytest

from bisect_perf.explain.change import describe_commit, read_change
from bisect_perf.system.git import Git

ADDRESS = "https://github.com/example/widgets.git"
HELPER = """
namespace env {
int get_var(const char* name, int fallback) {
  if (const char* text = std::getenv(name)) { return atoi(text); }
  return fallback;
}
}
"""


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "-q", "-b", "main")
        self.commit("Start", {"README": ""})

    def git(self, *arguments):
        command = ["git", "-C", self.folder, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, text=True).strip()

    def commit(self, message, files=None):
        for name, text in (files or {}).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def change(self, commit, address=ADDRESS):
        return read_change(Git(self.folder), f"{commit}^", commit, address, tip="main")


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


def test_a_commit_is_described(repository):
    commit = repository.commit("Make it µ times faster\n\nWith a body.")
    described = describe_commit(Git(repository.folder), commit[:9], ADDRESS)
    assert (described.hash, described.subject) == (commit, "Make it µ times faster")
    assert described.url == f"https://github.com/example/widgets/commit/{commit}"
    assert describe_commit(Git(repository.folder), commit, "").url == ""


def test_files_are_listed_code_first(repository):
    commit = repository.commit("Edit", {"CHANGES": "", "tests/test_a.py": "", "w/é x.py": "def broken(:"})
    assert repository.change(commit).files == ["w/é x.py", "CHANGES", "tests/test_a.py"]


@pytest.mark.parametrize(
    ("message", "address", "expected"),
    [
        ("Batch (#12)", ADDRESS, "https://github.com/example/widgets/pull/12"),
        ("Batch (#12)", "", "#12"),
        ("Fix #12 at last", ADDRESS, ""),
        (
            "Merge\n\nSee merge request a/b!7",
            "https://gitlab.com/a/b",
            "https://gitlab.com/a/b/-/merge_requests/7",
        ),
    ],
)
def test_the_pull_request_in_a_message(repository, message, address, expected):
    assert repository.change(repository.commit(message), address).pull_request == expected


def test_the_pull_request_is_the_merge_that_brought_the_commit(repository):
    repository.git("switch", "-qc", "feature")
    first, second = repository.commit("One"), repository.commit("Two")
    repository.git("switch", "-q", "main")
    direct = repository.commit("Pushed to main")
    repository.git("switch", "-q", "feature")
    repository.git("merge", "-q", "main", "-m", "Merge pull request #3 from example/main")
    repository.git("switch", "-q", "main")
    repository.git("merge", "-q", "--no-ff", "feature", "-m", "Merge pull request #4 from someone/feature")
    assert repository.change(first, "").pull_request == "#4"
    assert repository.change(direct, "").pull_request == ""
    assert read_change(Git(repository.folder), f"{first}^", second, "", tip="main").pull_request == "#4"


def test_only_edited_functions_are_touched(repository):
    before = "class A:\n  def f(self): return 1\n  def g(self): return 2\nclass B:\n  def f(self): return 3\n"
    after = before.replace("return 1", "return slow()").replace(
        "return 2", '\n    """Doc\ndef not_one():"""\n    return 2  # why'
    )
    native = 'namespace n {\nint A::same() { return "}"[0]; }\ntemplate <class T> T edited() { %s; }\n}'
    repository.commit("Add", {"src/w/a.py": before, "w.cpp": native % 1, "w.pyx": "def a(x):\n  pass\n"})
    files = {"src/w/a.py": "def slow(): pass\n" + after, "w.cpp": native % 2, "w.pyx": "def a(x):\n  b()\n"}
    change = repository.change(repository.commit("Edit", files))
    assert {name for _, name in change.touched} == {"A.f", "slow", "edited", "a"}
    assert change.touches("w/a.py", "A.f")
    assert not change.touches("other/a.py", "A.f")
    assert change.touches_native("n::edited<float>")
    assert not change.touches_native("n::A::same")


def test_variables_newly_read_in_python(repository):
    settings = "import os\ndef flag(name):\n    return os.environ.get(name) == '1'\nos.getenv('W_OLD')\n"
    repository.commit("Add", {"w/settings.py": settings})
    core = """
NAME = "W_CONSTANT"
os.environ.get('W_GET', 1), os.environ["W_INDEX"], getenv(NAME), "W_IN" in os.environ, flag("W_HELPER")
os.environ["W_WRITTEN"] = "1"
os.getenv("W_OLD"), print("W_PRINTED")
# os.getenv("W_COMMENT")
"""
    commit = repository.commit("Edit", {"w/core.py": core, "tests/test_w.py": "os.getenv('W_TEST')"})
    assert repository.change(commit).new_variables == ["W_CONSTANT", "W_GET", "W_HELPER", "W_IN", "W_INDEX"]


def test_variables_newly_read_in_cpp_through_the_projects_helpers(repository):
    cache = "class Cache {\n Cache(const char* name, int size) : size_(env::get_var(name, size)) {}\n};"
    repository.commit("Add", {"w/utils.cpp": HELPER, "w/cache.h": cache})
    device = """
    int limits() {
      static Cache plans("W_CACHE_SIZE", 128);  // getenv("W_COMMENT")
      log("NOT_A_VARIABLE", 1);
      return env::get_var(
          "W_MAX_OPS", 10) + !!getenv("W_DEBUG");
    }"""
    change = repository.change(repository.commit("Edit", {"w/device.cpp": device}))
    assert change.new_variables == ["W_CACHE_SIZE", "W_DEBUG", "W_MAX_OPS"]
