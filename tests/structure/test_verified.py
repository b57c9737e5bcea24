import unittest

import verified


class Programs(unittest.TestCase):
    def test_they_have_not_changed_since_the_guests_ran_them(self):
        self.assertEqual(verified.STAMP.read_text(), verified.digest(),
                         "run: tests/run --guests each_verifier")
