import pytest
from guarding import GuardedSession, pretend_client


@pytest.fixture
def home(home):
    pretend_client(home)
    return home


@pytest.fixture
def guarded(home):
    """Enables the guard with these options, and returns a new session."""

    def enable(*options, **about):
        home.run("guard", "enable", *options)
        return GuardedSession(home, **about)

    return enable
