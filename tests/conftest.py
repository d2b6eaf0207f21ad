"""Settings for all tests: seeded Hypothesis, and full assertion reports from `support`."""

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")
