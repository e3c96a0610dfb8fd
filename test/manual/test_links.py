"""Every link between the pages leads to a file, and to a heading that it has."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Links(unittest.TestCase):
    def test_links(self):
        pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        reached = set()
        for page in pages:
            for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
                with self.subTest(page=page.name, link=link):
                    path, _, anchor = link.partition("#")
                    target = (page.parent / path).resolve() if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))
                    if page.name == "README.md":
                        reached.add(target)
        self.assertEqual(set(ROOT.glob("docs/*.md")) - reached, set(), "the README lists every page")


if __name__ == "__main__":
    unittest.main()
