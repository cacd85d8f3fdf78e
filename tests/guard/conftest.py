import pytest
from guarding import GuardedSession, pretend_client


@pytest.fixture
def home(home):
    pretend_client(home)
    yield home
    # Its server exits once the script is gone.
    home.paths.guard_script.unlink(missing_ok=True)


@pytest.fixture
def guarded(home):
    """Enables the guard with these options, and returns a new session."""

    def enable(*options, **about):
        home.run("guard", "enable", *options)
        return GuardedSession(home, **about)

    return enable
