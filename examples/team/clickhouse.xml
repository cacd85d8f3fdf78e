<!-- Fragments for a team's ClickHouse server. Merge the ones that you need into its own files. -->
<clickhouse>

  <!-- config.xml: before you open the server to a network with <listen_host>, give its `default`
       user a password, and turn on TLS. -->
  <tcp_port_secure>9440</tcp_port_secure>
  <openSSL><server>
    <certificateFile>/etc/clickhouse-server/server.crt</certificateFile>
    <privateKeyFile>/etc/clickhouse-server/server.key</privateKeyFile>
  </server></openSSL>

  <!-- config.xml, on each server of a cluster. Use hosts and ports that your own machine can reach,
       then run `ctx-stats team init` with its `cluster` option set to `main`.

       It logs in to each shard as the same user, so it needs no ZooKeeper. Push to any shard, and
       ask any shard. A push succeeds only once the shards have its rows, and a question fails while
       a shard is down.

       For replicas, take the SQL that a dry run of `team init` prints, and change the engine to
       ReplicatedReplacingMergeTree. That is untested. -->
  <remote_servers><main>
    <shard><replica><host>stats-1</host><port>9000</port></replica></shard>
    <shard><replica><host>stats-2</host><port>9000</port></replica></shard>
  </main></remote_servers>

  <!-- users.xml, only for a server as old as 18.16, which has no grants. This user is kept to one
       database and can't create, alter or drop. IT CAN STILL READ THE ROWS. On a current server, use
       the grants in clickhouse.sql instead. -->
  <profiles><laptop><allow_ddl>0</allow_ddl></laptop></profiles>
  <users><laptop>
    <password>change me</password>
    <networks><ip>10.0.0.0/8</ip></networks>
    <profile>laptop</profile>
    <quota>default</quota>
    <allow_databases><database>team</database></allow_databases>
  </laptop></users>

</clickhouse>
