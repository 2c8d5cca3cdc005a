import re

import pytest

from bisect_perf.excerpts import head_of, tail_of
from bisect_perf.report.privacy import scrub, scrubber
from bisect_perf.result import StoredWorkload
from tests.report.examples import found

SECRET = "k9x8y7z6w5v4u3t2s"


@pytest.mark.parametrize(
    "code",
    [
        'DB_PASSWORD: str = "{}"',
        'SECRET_KEY = b"{}"',
        'self.client_secret = r"{}"',
        'PASSWORD = (\n    "abcd-first"\n    "{}"\n)',
        'TOKEN = os.environ.get("SERVICE", "{}")',
        'x = os.getenv("SERVICE_TOKEN", default="{}")',
        'token = os.getenv("T") or "{}"',
        'os.environ.setdefault("OPENAI_API_KEY", "{}")',
        'os.environ["HF_TOKEN"] = "{}"',
        'parser.add_argument("-k", "--api-key", default="{}")',
        'def connect(host, password="{}"): pass',
        'user, password = "me", "{}"',
        'PG = "host=db password={}"',
        "# password: {}",
        'ODBC = "DRIVER=x;UID=sa;PWD={};Encrypt=yes"',
        'AZURE = "AccountName=me;AccountKey={}==;"',
        'get(auth=("me", "{}"))',
        'get(auth=HTTPBasicAuth("me", "{}"))',
        'connect(pwd="{}")',
        'get(headers={{"Authorization": "Token {}"}})',
        'run("curl -s -u me:{} localhost", shell=True)',
        'run(["mysql", "-h", host, "-p{}"])',
        'URL = "https://wheels.example/{}/simple/"',
    ],
)
def test_a_secret_goes_wherever_it_shows(code):
    result = found()
    result.workload = StoredWorkload(script="a.py", files={"a.py": code.format(SECRET)})
    result.notes = [f"It printed {SECRET}."]

    clean = scrub(result)

    assert SECRET not in clean.model_dump_json() and "abcd-first" not in clean.model_dump_json()
    assert clean.workload.redacted
    compile(clean.workload.files["a.py"], "a.py", "exec")


@pytest.mark.parametrize(
    "code",
    [
        'token = "identifier"',
        'password = input("Your password: ")',
        'api_key = os.environ.get("SERVICE_API_KEY")',
        'get(auth=(user, password), headers={"Authorization": f"Bearer {token}"})',
        'run("mkdir -p out && curl -u $LOGIN localhost && mysql -p")',
        'load("models.Qwen2_5_VLForConditionalGeneration", "run_2024AblationStudyBaseline")',
        'EOS_TOKEN = "<|endoftext|>"',
        'URL = "https://example.org/all-MiniLM-L6-v2/750e22b453480bced197396b03779d62e9ac209b/a.bin"',
    ],
)
def test_what_is_no_secret_stays(code):
    result = found()
    result.workload = StoredWorkload(script="a.py", files={"a.py": code})

    assert scrub(result).workload == result.workload


def test_a_token_of_an_unknown_issuer_goes_by_its_shape():
    assert scrubber()("401 for acme_aB3dE5gH7jK9mN1pQ3sT5vW7") == "401 for __REDACTED__"


@pytest.mark.parametrize("most", range(5, 60, 3))
def test_no_cut_goes_through_a_secret(most):
    secret = "Zq7 Zq8 Zq9"
    line = f"lib.get('orders', password='{secret}', token={SECRET})"

    for part in (head_of(line, most), tail_of(line, most)):
        assert len(part) <= most
        assert not re.search("Zq|k9x|t2s", part.replace(secret, "").replace(SECRET, ""))


def test_a_short_token_among_the_options():
    assert (
        scrubber(commands=["a.py --token k9x8y7z6w5 --token word"])("k9x8y7z6w5 word") == "__REDACTED__ word"
    )


def test_a_login_that_is_only_a_token():
    assert SECRET not in scrubber(commands=[f"https://{SECRET}@ci.example/"])(f"401 for {SECRET}")
