"""Connect to a ClickHouse server, and turn its failures into messages that a person can act on."""

import logging
import os
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any

from ...core.config import TeamSettings
from ...core.errors import UserError
from ...core.paths import Paths
from ..secrets import PASSWORD_VARIABLE, clickhouse_password, config_relative_path
from .address import Address
from .tables import FORMAT, table_in

# The server's error codes.
_BAD_LOGIN = {192, 193, 194, 195, 516}
_FORBIDDEN = {164, 291, 392, 497}
_NO_TABLE = {60, 81}
_NO_COLUMN = 16
_SHARD_DOWN = {198, 209, 210, 279, 519}

_MAX_CAUSE_CHARS = 300

MAX_ROWS = 1_000_000  # A larger answer is refused.
_READONLY = "SELECT value FROM system.settings WHERE name = 'readonly'"
# An eighth of the default, which is quicker with rows this wide.
_TUNING = {"max_block_size": 8192}
# Without these, a cluster or a server that buffers inserts would answer before the rows are
# stored. The driver leaves out settings that an old server does not know.
_SYNCHRONOUS_INSERT = {"insert_distributed_sync": 1, "wait_for_async_insert": 1}

Values = Mapping[str, object]  # A query's parameters.
Rows = list[Any]


class MissingColumnError(UserError):
    """The table lacks a column that the query names."""


class Connection:
    """A lazy connection: first use imports the driver, reads the password and connects."""

    def __init__(self, address: Address, settings: TeamSettings, paths: Paths) -> None:
        self.address, self._settings, self._paths = address, settings, paths
        self._client: Any = None
        self._password = ""
        self._tuning: dict[str, int] | None = None

    def to_server(self, address: Address) -> "Connection":
        """Return a connection to another server of the cluster, with the same login."""
        return Connection(address, self._settings, self._paths)

    def query(self, sql: str, values: Values | None = None, tables: Sequence[object] = ()) -> Rows:
        """Run a statement and return its rows. `tables` are sent along as external tables."""
        with self._connected() as client:
            if self._tuning is None:
                # A login with `readonly = 1` is refused any query that comes with a setting.
                is_locked = client.execute(_READONLY) == [("1",)]
                self._tuning = {} if is_locked else _TUNING
            options = {"settings": self._tuning, "external_tables": tables}
            answer = client.execute_iter(sql, dict(values or {}), **options)
            rows = list(islice(answer, MAX_ROWS + 1))
        if len(rows) > MAX_ROWS:
            self.close()
            raise UserError(
                f"ClickHouse at {self.address.server} answered with more than the limit of "
                f"{MAX_ROWS:,} rows. Narrow the question with --since, --project or --limit."
            )
        return rows

    def columns_of(self, table: str) -> set[str]:
        return {row[0] for row in self.query(f"DESCRIBE {table_in(self.address.database, table)}")}

    def insert(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        with self._connected() as client:
            client.execute(sql, list(rows), settings=_SYNCHRONOUS_INSERT)

    def close(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client = None

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        # Stop the driver from listing 400 years of dates on import (0.25 s). The typo is its own.
        os.environ.setdefault("CLICKHOUSE_DRIVER_LASY_DATE_LUT", "1")
        from clickhouse_driver.errors import Error

        try:
            self._client = self._client or self._new_client()
            yield self._client
        except (Error, OSError, EOFError, UnicodeError) as error:
            self.close()
            problem = f"ClickHouse at {self.address.server} {self._explain(error)}"
            lacks_column = getattr(error, "code", None) == _NO_COLUMN
            raise (MissingColumnError if lacks_column else UserError)(problem) from None

    def _new_client(self) -> object:
        from clickhouse_driver import Client

        # The driver would print a traceback for each failure that it then raises.
        logging.getLogger("clickhouse_driver").setLevel(logging.CRITICAL)
        _hide_user_and_host()
        address, timeout = self.address, self._settings.timeout_seconds
        self._password = clickhouse_password(self._settings, self._paths)
        return Client(
            address.host,
            address.port,
            user=address.user,
            password=self._password,
            client_name="ctx-stats",
            secure=address.secure,
            verify=True,
            ca_certs=self._ca_file(),
            connect_timeout=timeout,
            send_receive_timeout=timeout,
            sync_request_timeout=timeout,
        )

    def _ca_file(self) -> str | None:
        if not (self.address.secure and self._settings.ca_file):
            return None
        file = config_relative_path(self._settings.ca_file, self._paths)
        try:
            ssl.create_default_context(cafile=file)
        except OSError:
            raise UserError(f"[team] ca_file: {file} is no readable PEM certificate.") from None
        return str(file)

    def _explain(self, error: Exception) -> str:
        from clickhouse_driver import errors

        if isinstance(error, errors.ServerException):
            return self._refusal(error.code, self._cause(error.message))
        if isinstance(error, errors.SocketTimeoutError | TimeoutError):
            fix = "Try again later, or raise [team] timeout_seconds."
            return f"did not answer within {self._settings.timeout_seconds:g} s. {fix}"
        # The driver keeps only the text of what went wrong with the socket.
        if why := str(error).partition("certificate verify failed: ")[2]:
            return (
                f"has a certificate that is not trusted: {why.partition(' (')[0].rstrip('.')}. "
                "Check the host's name, or name your authority's certificate as [team] ca_file."
            )
        if isinstance(error, UnicodeEncodeError):
            return "was not asked: a name or the password is not valid Unicode."
        port = "native TLS port (usually 9440)" if self.address.secure else "native port (9000)"
        check = f"Check that it runs, and that this is its {port}."
        if isinstance(error, errors.NetworkError):
            return f"can't be reached: {self._cause(error.message).partition(' (')[0]}. {check}"
        if isinstance(error, OSError | EOFError):
            return f"closed the connection. {check}"
        return f"gave an answer that is not ClickHouse's own protocol. {check}"

    def _refusal(self, code: int, cause: str) -> str:
        user, database = self.address.user, self.address.database
        if code in _BAD_LOGIN and not self._password:
            return (
                f"refused the login of '{user}', which had no password. [team] password_file is "
                f"sent only to the server in [team] clickhouse. Set both, or {PASSWORD_VARIABLE}."
            )
        if code in _BAD_LOGIN:
            return (
                f"refused the login of '{user}'. Check the user in the address, and the password "
                f"in [team] password_file or {PASSWORD_VARIABLE}."
            )
        if code in _FORBIDDEN:
            return f"does not allow '{user}' to do this: {cause}. Use a user with that right."
        if code in _NO_TABLE:
            fix = "`ctx-stats team init` creates them."
            return f"has no tables of format {FORMAT} in '{database}'. {fix}"
        if code in _SHARD_DOWN:
            return f"can't reach one of its shards: {cause}. Try again when all are up."
        return f"failed with error {code}: {cause}."

    def _cause(self, message: str | None) -> str:
        """Return the server's message, shortened, with no stack trace and no password."""
        text = (message or "").partition("Stack trace:")[0].replace("DB::Exception: ", "")
        if self._password:
            text = text.replace(self._password, "…")
        return " ".join(text.split())[:_MAX_CAUSE_CHARS].rstrip(".")


@cache
def _hide_user_and_host() -> None:
    """Stop the driver from sending the user's and the host's names, which it has no option for."""
    from clickhouse_driver import connection

    # In the server's query log, they would put a name to every machine's hash.
    class Anonymous(connection.ClientInfo):  # type: ignore[misc]
        def write(self, *args: object) -> None:
            self.os_user = self.client_hostname = ""
            super().write(*args)

    connection.ClientInfo = Anonymous
