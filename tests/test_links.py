"""Every link in the manual, and every page that an alert, message, script or test names, leads somewhere."""

import re
import subprocess

import pytest

from tests.harness.sidecar import ROOT

FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)\s]+)\)")
PAGE = re.compile(r"(?<![\w/.-])docs/[\w-]+\.\w+(?:#[\w-]+)?")


def sources():
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = (ROOT / name for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0"))
    return [path for path in paths if path.is_file() and path != ROOT / "tests/test_links.py"]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, start):
    name, _, anchor = link.partition("#")
    target = start.parent / name if name else start
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_in_markdown_leads_somewhere():
    links = [
        (link, page)
        for page in sources()
        if page.suffix == ".md"
        for link in LINK.findall(FENCED.sub("", page.read_text()))
        if "://" not in link
    ]
    assert links
    assert [f"{page}: {link}" for link, page in links if not leads_somewhere(link, page)] == []


def test_every_page_that_a_file_names_exists_with_its_heading():
    links = [(link, path) for path in sources() for link in PAGE.findall(path.read_text(errors="replace"))]
    assert links
    assert [f"{path}: {link}" for link, path in links if not leads_somewhere(link, ROOT / "README.md")] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in LINK.findall((ROOT / "README.md").read_text())}
    assert set(ROOT.glob("docs/*.md")) - linked == set()


@pytest.mark.parametrize(
    ("link", "found"),
    [
        ("#without-give_up_after", True),
        ("page.md#schemes-of-appurl", True),
        ("page.md#a-comment", False),
        ("#missing", False),
        ("missing.md", False),
    ],
)
def test_a_link_needs_its_file_and_its_heading(link, found, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Without give_up_after\n\n## Schemes of `app.url`\n\n```sh\n# A comment\n```\n")
    assert leads_somewhere(link, page) == found
