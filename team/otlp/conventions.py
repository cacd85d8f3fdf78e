"""What metrics and traces both take from the OpenTelemetry GenAI conventions."""

from ctxstats.events.types import Client
from ctxstats.sharing.steps import SharedTokens
from ctxstats.sharing.usage_rows import SharedUsage

_PROVIDERS: dict[str | None, str] = {Client.CLAUDE: "anthropic", Client.CODEX: "openai"}


def provider(client: str | None) -> str | None:
    """Whose API the client speaks. Its logs don't say if a gateway stood between."""
    return _PROVIDERS.get(client)


def token_counts(used: SharedTokens | SharedUsage) -> dict[str, int]:
    """By the ending of the name. Unlike ours, the conventions' input includes the cache."""
    return {
        "input_tokens": used.input + used.cache_read + used.cache_write,
        "output_tokens": used.output,
        "cache_read.input_tokens": used.cache_read,
        "cache_write.input_tokens": used.cache_write,
    }
