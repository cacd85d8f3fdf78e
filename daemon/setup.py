"""The user's configuration and profiles, made ready for the readers and the signals."""

import msgspec

from .. import __version__
from ..config import Config, load_config
from ..events.harvest import Rules
from ..events.profile import Profiles
from ..events.sizes import digest
from ..paths import Paths
from ..signals import price_list
from ..signals.catalogue import SIGNALS
from ..signals.prices import LookUp, PriceBook
from ..signals.session import Knowledge


class Setup:
    def __init__(
        self, config: Config, profiles: Profiles, look_up: LookUp = price_list.look_up
    ) -> None:
        self.config = config
        self.profiles = profiles
        self.rules = Rules(profiles, config)
        self.look_up = look_up
        prices = PriceBook(config.prices, look_up)
        self.knowledge = Knowledge(profiles, prices, config.signals)

    @classmethod
    def load(cls, paths: Paths, look_up: LookUp = price_list.look_up) -> "Setup":
        return cls(load_config(paths), Profiles.load(paths.profiles), look_up)

    def readings_version(self) -> str:
        """Changes with anything that could give the same events other readings."""
        ours = (__version__, list(SIGNALS), price_list.version(), self.profiles.version)
        return digest(msgspec.json.encode((ours, self.config.prices, self.config.signals)))
