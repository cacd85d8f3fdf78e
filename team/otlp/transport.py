"""Post a request to a receiver, and explain any failure.

The SDK's exporter takes a redirect or a partial rejection for success, and gives its reasons only
to a log. No message here quotes a header, or a response, which may echo one.
"""

import gzip
import ssl
import time

import httpx2

from ... import __version__
from ...core.errors import UserError
from .encoding import count_rejected, encode
from .endpoint import Endpoint
from .payload import Metrics, Traces

_MAX_RESPONSE_BYTES = 1 << 20  # Past this the push fails, and the next one sends again.
_LOGIN_ADVICE = (
    "Check `otlp_headers_file` under [team], or OTEL_EXPORTER_OTLP_HEADERS. Neither is used while "
    "the address set beside it (`otlp`, OTEL_EXPORTER_OTLP_ENDPOINT) is another receiver's."
)


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        headers = {"user-agent": f"ctx-stats/{__version__}", **endpoint.headers}
        headers["content-type"] = "application/x-protobuf"
        # Refuse compression: a small response could unpack to any size.
        headers["accept-encoding"] = "identity"
        if endpoint.gzip:
            headers["content-encoding"] = "gzip"
        try:
            self._client = httpx2.Client(
                headers=headers, verify=_tls_context(endpoint), timeout=endpoint.timeout_seconds
            )
        except (httpx2.InvalidURL, ImportError, ValueError):
            raise UserError("A *_PROXY variable names no http(s):// proxy. Correct it.") from None

    def close(self) -> None:
        self._client.close()

    def post(self, payload: Metrics | Traces | None) -> int:
        """Post the payload, or an empty request. Return how many spans or points were rejected."""
        url, body = self.endpoint.url, encode(payload) if payload else b""
        content = gzip.compress(body) if self.endpoint.gzip else body
        deadline = time.monotonic() + self.endpoint.timeout_seconds
        try:
            with self._client.stream("POST", url, content=content) as response:
                if not response.is_success:
                    raise UserError(self._refusal(response.status_code))
                return count_rejected(self.endpoint, _read_body(response, url, deadline))
        except httpx2.TimeoutException:
            raise UserError(
                f"{url} did not answer in {self.endpoint.timeout_seconds:g} s. Try again later, "
                "or raise `timeout_seconds` under [team]."
            ) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
            raise UserError(f"Can't reach {url}: {_explain_failure(error)}") from None

    def _refusal(self, status: int) -> str:
        signal = self.endpoint.signal
        if status in (401, 403):
            advice = _LOGIN_ADVICE
        elif status < 400:
            advice = "Redirects are not followed: give the final address."
        elif status == 429 or status >= 500:
            advice = "Try again later."
        else:
            other = "traces" if signal == "metrics" else "metrics"
            advice = (
                f"Check the address and the receiver's log. If it takes only {other}, set "
                f'OTEL_{signal.upper()}_EXPORTER=none, or otlp_signals = ["{other}"] under [team].'
            )
        return f"{self.endpoint.url} refused the {signal} (HTTP {status}). {advice}"


def _read_body(response: httpx2.Response, url: str, deadline: float) -> bytes:
    answer = b""
    for chunk in response.iter_raw():
        answer += chunk
        if len(answer) > _MAX_RESPONSE_BYTES:
            raise UserError(f"{url} answered with over 1 MB, which is not OTLP. Check the address.")
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("The response is too slow.")
    return answer


def _tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    if not endpoint.url.startswith("https:"):
        # An empty context trusts nobody, and saves loading the system's certificates.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    file = endpoint.ca_file
    try:
        context = ssl.create_default_context(cafile=file) if file else httpx2.create_ssl_context()
        if file := endpoint.client_certificate:
            # With no password given, OpenSSL would ask the terminal for one.
            context.load_cert_chain(file, endpoint.client_key, password="")
    except OSError as error:
        raise UserError(
            f"Can't load the certificate {file or 'authorities'}: {error.strerror}. "
            "Give PEM files, and a key with no passphrase."
        ) from None
    return context


def _explain_failure(error: BaseException | None) -> str:
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"its certificate is not trusted ({error.verify_message}). Name your authority "
                "in `ca_file` under [team], or in OTEL_EXPORTER_OTLP_CERTIFICATE."
            )
        if isinstance(error, OSError) and error.strerror:
            return f"{error.strerror}. Check the address, and that the receiver runs."
        error = error.__cause__ or error.__context__
    return "it gave no HTTP answer. Give its OTLP/HTTP port, usually 4318; 4317 is for gRPC."
