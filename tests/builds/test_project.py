import pytest

from bisect_perf.builds.project import project_names


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '\ufeff[project]\r\nname = "My_Demo"\r\n'),
        ("pyproject.toml", '[tool.poetry]\nname = "my-demo"'),
        ("pyproject.toml", '[tool.flit.metadata]\nmodule = "my_demo"'),
        ("setup.cfg", "[metadata]\nname = my.demo\ndescription = 100%"),
        ("setup.py", "import setuptools\nExtension(name='c')\nsetuptools.setup(name='my-demo')"),
        ("setup.py", "NAME = 'my-demo'\nif __name__ == '__main__':\n    setup(name=NAME)"),
    ],
)
def test_names_are_read_without_running_code(lab, name, text):
    assert project_names(lab.repo.path / ".git", lab.repo.commit({name: text})) == {"my-demo": ""}


def test_only_the_repositorys_own_projects_count(lab):
    folders = [
        "python",
        "packages/extra",
        "tests/data/app",
        "examples/app",
        "third_party/zlib",
        ".github/bot",
    ]
    files = {f"{folder}/setup.py": f"setup(name='{folder.split('/')[-1]}')" for folder in folders}
    files |= {
        "pyproject.toml": "[tool.ruff]",
        "computed/setup.py": "setup(name=find())",
        "py2/setup.py": "print 1",
    }
    names = project_names(lab.repo.path / ".git", lab.repo.commit(files))
    assert names == {"python": "python", "extra": "packages/extra"}
