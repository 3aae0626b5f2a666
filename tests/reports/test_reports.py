"""The reports, as their real readers see them: HTML in Chromium, and JUnit against Jenkins's schema.

CUEXIT names the binary, and JUNIT_SCHEMA names junit-10.xsd. `.ci/run` sets both.
"""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

CUEXIT = os.path.abspath(os.environ["CUEXIT"])
SCHEMA = os.path.abspath(os.environ["JUNIT_SCHEMA"])
MARKUP = "</pre></td><script>document.title='run'</script><img src=x>&amp; ]]>"
FRAGILE = ["python3", os.path.abspath("tests/programs/fragile.py"), "throwing_destructor", "fragile"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def report(browser, tmp_path):
    """Runs cuexit, validates its JUnit, and returns its page and its test cases."""

    def run(command, *args, status):
        outputs = ["--backend", "sim", "--html", "r.html", "--junit", "r.xml"]
        assert subprocess.run([CUEXIT, command, *outputs, *args], cwd=tmp_path, check=False).returncode == status
        subprocess.run(["xmllint", "--noout", "--schema", SCHEMA, tmp_path / "r.xml"], check=True)
        page, requests = browser.new_page(viewport={"width": 1400, "height": 900}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        assert requests == [page.url]
        return page, ElementTree.parse(tmp_path / "r.xml").findall(".//testcase")

    return run


def test_buggy_and_fixed_stand_side_by_side(report):
    page, cases = report("run", "static-unloads-after-context", status=0)
    buggy, fixed = page.locator("article").all()[:2]
    left, right = buggy.bounding_box(), fixed.bounding_box()
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    assert buggy.locator("th span").all_inner_texts() == ["main thread", "ctx", "xqa"]
    assert "static destructors" in buggy.locator(".phase").last.inner_text()
    offending = buggy.locator(".offending")
    assert "cuModuleUnload(xqa)" in offending.inner_text() and "use-after-context" in offending.inner_text()
    # The module's bar ended with its context, above the call that uses it.
    assert offending.locator(".resource.used:not(.alive)").count() == 1
    assert fixed.locator(".offending").count() == 0
    assert [case.get("name") for case in cases] == ["buggy", "fixed", "fixed-switch-context"]

    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_sweeps_failure_stands_beside_the_run_with_no_fault(report):
    page, cases = report("sweep", *FRAGILE, status=1)
    headings = page.locator("h3").all_inner_texts()
    assert "@cuModuleUnload" in headings[0] and headings[-1] == "with no fault"
    assert page.locator("article").first.locator("mark.injected").count() == 1
    assert "replay: cuexit check" in cases[1].find("failure").text


def test_a_check_draws_its_program(report):
    page, cases = report("check", "--inject", "error@cuModuleUnload", *FRAGILE, "1", MARKUP, status=1)
    assert MARKUP.split("'")[0] in page.locator("h2").inner_text()
    assert page.locator("script, img").count() == 0
    assert page.locator("mark.injected").count() == 1 and "crash-in-teardown" in cases[1].get("name")


def test_program_text_stays_text(report, tmp_path):
    (tmp_path / "p.py").write_text(
        f"import ctypes\nctypes.CDLL('libcuda.so.1').cuInit(0)\nprint({MARKUP!r}, '\\0\\x1b[31m\\ufffe')\nexit(3)"
    )
    variants = {"fails": "program = 'p.py'", "skipped": "program = 'p.cu'", "unjudged": "command = ['true']"}
    (tmp_path / "p.cu").touch()
    (tmp_path / "<b>.toml").write_text(
        f"title = {json.dumps(MARKUP)}\n"
        + "".join(f"[{name}]\n{story}\nexpect = {{ exit = 0 }}\n" for name, story in variants.items())
    )
    # A search path with no nvcc.
    for tool in ["true", "xmllint"]:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        patch.setenv("PYTHON", sys.executable)
        patch.delenv("NVCC", raising=False)
        page, cases = report("run", "<b>.toml", status=1)
    assert page.title() == "cuexit report" and page.locator("script, img, b").count() == 0
    assert page.locator("section > p").inner_text() == MARKUP
    page.get_by_text("Details").first.click()
    assert MARKUP in page.locator("details[open] pre").inner_text()
    assert [case[0].tag for case in cases] == ["failure", "skipped", "error"]
    assert MARKUP in cases[0][0].text and cases[0].get("classname") == "<b>"
