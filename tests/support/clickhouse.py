"""Real ClickHouse servers on loopback, each with a folder and a port of its own."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from rig import wait_until

HOW_TO_GET = (
    "ClickHouse is missing: `apt-get install clickhouse-server`, "
    "or set CLICKHOUSE_SERVER to that program's path"
)
CLUSTER = "team"
LAPTOP, READER, PASSWORD = "laptop", "reader", "c0rrect-h0rse"

_CONFIG = """<yandex>
  <logger><level>warning</level><log>{folder}/server.log</log></logger>
  <listen_host>127.0.0.1</listen_host>
  <tcp_port>{port}</tcp_port>
  <path>{folder}/data/</path>
  <tmp_path>{folder}/tmp/</tmp_path>
  <users_config>users.xml</users_config>
  <mark_cache_size>268435456</mark_cache_size>
  <remote_servers><{cluster}>{shards}</{cluster}></remote_servers>
  {more}
</yandex>"""
_TLS = """<tcp_port_secure>{port}</tcp_port_secure>
<openSSL><server>
  <certificateFile>{folder}/server.crt</certificateFile>
  <privateKeyFile>{folder}/server.key</privateKeyFile>
  <verificationMode>none</verificationMode>
</server></openSSL>"""
_CERTIFY = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2
-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt"""
_SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
_USER = """<{name}>
  <password>{password}</password><networks><ip>127.0.0.1</ip></networks>
  <profile>{profile}</profile><quota>default</quota>{more}
</{name}>"""
_ONLY_SOME = """<allow_databases>
  <database>alone</database><database>absent</database>
</allow_databases>"""
_USERS = """<yandex>
  <profiles>
    <default><max_memory_usage>3000000000</max_memory_usage></default>
    <laptop><allow_ddl>0</allow_ddl></laptop>
    <reader><readonly>1</readonly></reader>
  </profiles>
  <users>{users}</users>
  <quotas><default/></quotas>
</yandex>"""


def find_server():
    names = (
        os.environ.get("CLICKHOUSE_SERVER"),
        "clickhouse-server",
        "/usr/sbin/clickhouse-server",
    )
    return next(filter(None, map(shutil.which, filter(None, names))), None)


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class Server:
    def __init__(self, folder, port, shards=(), secure_port=None):
        self.folder, self.port, self.process = folder, port, None
        folder.mkdir(parents=True)
        self.secure_port, self.certificate, more = secure_port, folder / "server.crt", ""
        if secure_port:
            subprocess.run(_CERTIFY.split(), cwd=folder, check=True, capture_output=True)
            more = _TLS.format(port=secure_port, folder=folder)
        listed = "".join(map(_SHARD.format, shards or [port]))
        config = _CONFIG.format(folder=folder, port=port, cluster=CLUSTER, shards=listed, more=more)
        (folder / "config.xml").write_text(config)
        users = _USER.format(name="default", password="", profile="default", more="")
        users += _USER.format(name=LAPTOP, password=PASSWORD, profile="laptop", more=_ONLY_SOME)
        users += _USER.format(name=READER, password="", profile="reader", more="")
        (folder / "users.xml").write_text(_USERS.format(users=users))

    def url(self, database, user=None):
        return f"clickhouse://{f'{user}@' if user else ''}127.0.0.1:{self.port}/{database}"

    def start(self):
        with (self.folder / "output.log").open("ab") as output:
            self.process = subprocess.Popen(
                [find_server(), f"--config-file={self.folder}/config.xml"],
                cwd=self.folder,
                env={"HOME": str(self.folder), "TZ": "UTC"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def wait(self):
        wait_until(self._listens, 60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def sql(self, query, values=None, **options):
        from clickhouse_driver import Client

        with Client("127.0.0.1", self.port, **options) as client:
            return client.execute(query, values)

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "output.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def servers(folder, count=1, secure=False):
    """Each works alone, and together they are the shards of CLUSTER. TLS is on the first."""
    spare, *ports = free_ports(count + 1)
    made = [
        Server(folder / str(port), port, ports, spare if secure and port == ports[0] else None)
        for port in ports
    ]
    with ExitStack() as stack:
        for server in made:
            stack.callback(server.kill)
            server.start()
        for server in made:
            server.wait()
        yield made
