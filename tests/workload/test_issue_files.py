import ast

from bisect_perf.workload.durations.stretches import timed_imports
from bisect_perf.workload.pasted.files import RUNNER, project_in

APP = "import uvicorn\nfrom fastapi import FastAPI\napp = FastAPI()\n"
SERVER = f"```python\n{APP}uvicorn.run(app, port=8123)\n```\n"
CLIENT = "```python\nimport httpx\nhttpx.get('http://localhost:8123/')\n```\n"


def test_a_server_starts_first_and_its_client_waits_for_it():
    project = project_in(f"The server\n{SERVER}and then\n{CLIENT}")
    lines = project.files[RUNNER].splitlines()

    assert (lines[1], lines[-1]) == ("python server.py &", "python client.py") and "/8123" in lines[2]
    assert "httpx" not in project.files["server.py"]


def test_a_command_may_be_the_client():
    project = project_in(f"{SERVER}```console\n$ curl http://127.0.0.1:8123/big\n```\n")

    assert project.files[RUNNER].endswith("curl http://127.0.0.1:8123/big\n")


def test_unnamed_blocks_are_one_script():
    assert (
        project_in("```python\nimport lib\nx = lib.make()\n```\nthen\n```python\nlib.use(x)\n```\n") is None
    )


def test_the_timed_code_tells_which_import_is_meant():
    script = "import time, pandas as pd\nfrom sklearn import tree\ndata = pd.DataFrame()\n"
    script += "t = time.time()\ntree.fit(data)\nprint(time.time() - t)\n"

    assert timed_imports(ast.parse(script)) - {"time"} == {"sklearn"}
