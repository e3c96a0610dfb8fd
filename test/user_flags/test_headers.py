"""Rules that keep the headers right under a user's macros and flags."""

import re
import unittest
from pathlib import Path

HEADERS = Path(__file__).resolve().parents[2] / "include/yoke"
PUBLIC = ("*.hpp", "*.cuh", "algorithm/*.hpp", "train/trainer.hpp", "train/batch_controller.hpp")


def code_of(header):
    """Without comments and strings."""
    return re.sub(r'"(?:[^"\\\n]|\\.)*"|//.*', "", header.read_text(encoding="utf-8")).strip()


class Headers(unittest.TestCase):
    def test_each_public_header_hides_macros_and_restores_them(self):
        public = [header for pattern in PUBLIC for header in HEADERS.glob(pattern) if header.name != "config.hpp"]
        self.assertIn(HEADERS / "yoke.hpp", public)
        for header in public:
            with self.subTest(header.name):
                lines = [line for line in code_of(header).splitlines() if line]
                self.assertEqual(lines[:2], ["#pragma once", "#include <yoke/detail/util/hide_macros.hpp>"])
                self.assertEqual(lines[-1], "#include <yoke/detail/util/restore_macros.hpp>")

    def test_the_same_macros_are_saved_removed_and_restored(self):
        hiding = (HEADERS / "detail/util/hide_macros.hpp").read_text(encoding="utf-8")
        restoring = (HEADERS / "detail/util/restore_macros.hpp").read_text(encoding="utf-8")
        saved = re.findall(r'push_macro\("(\w+)"\)', hiding)
        self.assertIn("emit", saved)
        self.assertEqual(re.findall(r"#undef (\w+)", hiding), saved)
        self.assertEqual(re.findall(r'pop_macro\("(\w+)"\)', restoring), saved)

    def test_nothing_is_used_that_fast_math_folds_away(self):
        """detail/util/finite.hpp has what to use."""
        folded = r"\b(?:isnan|isinf|isfinite|fpclassify|nanf?|infinity|quiet_NaN)\s*\(|\b(?:NAN|INFINITY|HUGE_VALF?)\b"
        for header in HEADERS.rglob("*.*"):
            with self.subTest(header.name):
                self.assertEqual(re.findall(folded, code_of(header)), [])


if __name__ == "__main__":
    unittest.main()
