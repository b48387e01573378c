"""Settings for property tests."""

from hypothesis import HealthCheck, settings


def seeded(examples):
    """The same examples on every run, however busy the machine is."""
    return settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=examples,
        suppress_health_check=[HealthCheck.too_slow],
    )
