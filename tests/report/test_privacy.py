import pytest

from bisect_perf.report.files import write_reports
from bisect_perf.report.privacy import scrub, scrubber
from bisect_perf.result import REDACTED
from tests.report.examples import EXAMPLES, RATE, commit_range, found
from tests.report.formats import screen

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def be(monkeypatch):
    def become(user, host, home=None):
        monkeypatch.setenv("LOGNAME", user)
        monkeypatch.setenv("HOME", home or f"/home/{user}")
        monkeypatch.setattr("socket.gethostname", lambda: host)

    become("jkowalski", "orion-7.corp.example")
    return become


def test_planted_secrets_reach_no_file_and_no_screen(be, monkeypatch, tmp_path):
    monkeypatch.setenv("SERVICE_TOKEN", "inherited-value")
    monkeypatch.setenv("UV_INDEX_URL", "https://me:index-pass@index.example/simple")
    private = [
        "jkowalski",
        "orion-7",
        "inherited-value",
        "index-pass",
        "given value",
        "b1ld-key",
        "url-pass",
        TOKEN,
    ]
    leak = (
        f"/home/jkowalski/x.py by jkowalski on ORION-7 {TOKEN} inherited-value index-pass given value"
        " b1ld-key https://me:url-pass@host.example/x"
    )
    result = commit_range()
    result.workload.variables = {"API_SECRET": "given value", "THREADS": "4"}
    result.build.variables = {"SIGNING_KEY": "b1ld-key"}
    result.command = "perf-bisect --env 'API_SECRET=given value' --build-env SIGNING_KEY=b1ld-key repro.py"
    result.workload.files["repro.py"] += f"# {leak}\n"
    result.notes = result.build.patches = result.workload.arguments = [leak]
    result.culprits[0].output_difference = result.revisions[-1].log_excerpt = result.machine.facts["OS"] = (
        leak
    )
    result.revisions[0].label = result.revisions[0].pins["six"] = result.samples[0].conditions.dropped = leak

    clean = scrub(result)
    write_reports(clean, tmp_path)
    everything = screen(clean) + "".join(path.read_text("latin-1") for path in tmp_path.iterdir())
    assert [word for word in private if word.lower() in everything.lower()] == []
    assert clean.workload.variables == {"API_SECRET": REDACTED, "THREADS": "4"}
    assert scrub(clean) == clean


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('File "/home/jkowalski/a.py", line 3', 'File "~/a.py", line 3'),
        ("-I/home/jkowalski/include file:///Users/other/w.whl", "-I~/include file://~/w.whl"),
        ("/tmp/pytest-of-jkowalski/x /scratch/jkowalski_runs", "/tmp/pytest-of-*/x /scratch/*_runs"),
        ("jkowalski@orion-7.corp.example:~$", "*@*:~$"),
        ("git+https://x:p@ss@git.example/r.git@v1", "git+https://*@git.example/r.git@v1"),
        (
            "https://files.example/w.whl?X-Amz-Signature=abc&v=1",
            "https://files.example/w.whl?X-Amz-Signature=*&v=1",
        ),
        ("Authorization: Bearer abc123.def456", "Authorization: Bearer *"),
        ("--env DB_PASSWORD=abc --password hunter2 -x", "--env DB_PASSWORD=* --password * -x"),
        ("--env=HF_TOKEN=abcdef", "--env=HF_TOKEN=*"),
        ("{'api_key': 'abc', 'keys': 28}", "{'api_key': '*', 'keys': 28}"),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----!", "*!"),
    ],
)
def test_what_goes(be, text, expected):
    assert scrubber()(text) == expected.replace("*", REDACTED)


@pytest.mark.parametrize(
    "text",
    [
        "MAX_TOKENS=128 TOKENIZERS_PARALLELISM=false SORT_KEY=name EOS_TOKEN_ID=128009 --max-tokens 5",
        "time per token: 12.5 ms, unexpected token: foo",
        "password: make hashing faster",
        "ssh://git@git.example/r.git https://github.com/jkowalski/fork",
        "https://docs.example/home/index",
    ],
)
def test_what_stays(be, text):
    assert scrubber()(text) == text


@pytest.mark.parametrize(("user", "home"), [("root", "/root"), ("test", None), ("ci", None), ("max", None)])
def test_an_everyday_name_goes_only_where_it_is_a_name(be, user, home):
    be(user, "vm", home)
    ordinary = "the root cause: max of a test in src/test/ci.py on a vm, </root>, a precision of numpy.max"
    assert scrubber()(ordinary) == ordinary
    assert scrubber()(f"{user}@vm USER={user} hostname: vm") == "*@* USER=* hostname: *".replace(
        "*", REDACTED
    )
    assert scrubber()(f"{home or '/home/' + user}/.cache/x") == "~/.cache/x"


def test_the_scripts_code_is_left_alone(be, monkeypatch):
    monkeypatch.setenv("LLVM_PASS", "parse")
    be("item", "vm", "/root")
    result = found()
    result.workload.files["repro.py"] = (
        "root = parse(text)\nuser = root\nfor item in root.xpath('/root/no-such-item'):\n"
        "    token = 'word'\n    password = ask()\n    connect(password=password, key='k', host=vm)\n"
        "    get(f'https://{user}:{password}@example.org', '/home/index')\n"
    )
    assert scrub(result) == result


def test_a_script_still_parses_without_its_secrets(be):
    result = found()
    result.workload.files["repro.py"] = f'PASSWORD = "abc"\nclone("{TOKEN}", "https://me:pw@example.org")\n'
    script = scrub(result).workload.files["repro.py"]
    assert script == 'PASSWORD = "*"\nclone("*", "https://me:*@example.org")\n'.replace("*", REDACTED)


def test_a_secret_in_the_script_goes_even_where_it_reads_as_a_name(be, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "abcDEF123456")
    result = found()
    result.workload.files["repro.py"] = "login('it\\'s', 'abcDEF123456')\nTOKEN=abcDEF123456\n"
    assert "abcDEF123456" not in scrub(result).workload.files["repro.py"]


def test_a_secret_argument_goes(be):
    result = found()
    result.workload.arguments = ["--password", "abc", "--size", "3"]
    assert scrub(result).workload.arguments == ["--password", REDACTED, "--size", "3"]


def test_a_repository_can_still_be_cloned(be):
    result = found()
    result.revisions[-1].source.repository = "https://me:pw@github.com/jkowalski/fork"
    assert scrub(result).revisions[-1].source.repository == "https://github.com/jkowalski/fork"


def test_references_stay_consistent_and_distinct(be):
    result = found(RATE.model_copy(update={"name": "rate on orion-7"}))
    for sample in result.samples:
        sample.values["rate on jkowalski"] = 1
    clean = scrub(result)
    assert "orion" not in clean.metric.name
    assert clean.ends[0].metric == clean.metrics[0].name == clean.metric.name
    assert len(clean.samples[0].values) == len(result.samples[0].values)
    assert clean.samples[0].values[clean.metric.name] == result.samples[0].values[result.metric.name]


def test_hashes_and_packages_survive_names_that_occur_in_them(be, monkeypatch):
    result = found()
    be("widgets", "numpy")
    monkeypatch.setenv("DB_PASSWORD", result.culprits[0].commits[0][10:15])
    assert scrub(result) == result


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_result_without_secrets_is_unchanged(be, name):
    result = EXAMPLES[name]()
    assert scrub(result) == result


def test_a_file_name_that_is_not_unicode_can_be_stored(be):
    result = found().model_copy(update={"notes": ["caf\udce9.py"]})
    assert "caf?.py" in scrub(result).model_dump_json()
