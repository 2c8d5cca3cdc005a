from bisect_perf.investigation.testing import requirements_for_tests


def test_a_projects_tests_get_what_its_files_include_but_not_the_project_itself(tmp_path):
    (tmp_path / "requirements").mkdir()
    (tmp_path / "requirements/base.txt").write_text("lib\nattrs>=20  # why\n-r test.txt\n")
    (tmp_path / "requirements/test.txt").write_bytes(
        b"\xef\xbb\xbf-r base.txt\r\n-e .\r\npytest==8.0 \\\r\n  --hash=sha256:0\r\n"
    )

    assert requirements_for_tests(tmp_path, "lib") == ("attrs>=20", "pytest==8.0")
