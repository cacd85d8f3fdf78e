"""Where to send, as plain values that hold no secret."""

from typing import Literal

from msgspec import Struct, structs

from ..config import TeamSettings

Kind = Literal["clickhouse", "otlp"]


class Target(Struct, frozen=True):
    kind: Kind
    url: str
    password_file: str | None = None
    ca_file: str | None = None

    def over(self, settings: TeamSettings) -> TeamSettings:
        """A server that was used earlier keeps its own password, and never gets another's."""
        return structs.replace(settings, password_file=self.password_file, ca_file=self.ca_file)


def target_at(kind: Kind, url: str, settings: TeamSettings) -> Target:
    return Target(kind, url, settings.password_file, settings.ca_file)


def configured(settings: TeamSettings) -> list[Target]:
    urls: dict[Kind, str | None] = {"clickhouse": settings.clickhouse, "otlp": settings.otlp}
    return [target_at(kind, url, settings) for kind, url in urls.items() if url]
