// Package testenv starts real, throw-away PostgreSQL, MySQL and MariaDB servers on loopback,
// for tests, benchmarks and the demo. No server outlives the program that started it, even
// if that program is killed.
//
// # Sharing a server
//
// Most tests share one server per package and take a database each:
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
//
//	func TestOrders(t *testing.T) {
//		db := testenv.Postgres(t).NewDatabase(t) // or MySQL(t), MariaDB(t)
//		db.Exec(t, `CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)`)
//		start(db.URL())
//		testenv.Eventually(t, func() error { return db.Expect(`SELECT count(*) FROM orders`, "1") })
//	}
//
// Shared servers don't sync to disk. A test that stops or crashes a server, or needs other
// settings, starts a private one, which does:
//
//	server := testenv.StartMySQL(t, "gtid_mode=ON", "enforce_gtid_consistency=ON", testenv.WithTLS)
//	server.Kill(t)
//	server.Start(t) // same port, same data
//
// Programs without a [testing.TB] use [Launch] and the methods that return errors.
// [NewProxy] puts a breakable network in front of a server.
//
// # Short runs
//
// Under `go test -short` a test is skipped as soon as it asks for a server, a broker or the binary.
// So `make check` runs exactly the tests that need none, and no list of them has to be kept.
//
// # Settings
//
// Servers have their default settings, but for small buffers and logs, and what replication needs:
// wal_level=logical, slots, senders and prepared transactions on PostgreSQL, and a binlog in ROW format
// on MariaDB. Every login needs a password. MySQL 8 has GTIDs off, and offers TLS with a certificate
// of its own making. Tests' servers also go without MySQL's statistics of statements, which benchmarks' keep.
//
// Their data is in /tmp, or in the folder that SERVERS_TMPDIR names. `make test` names one in memory.
//
// # Choosing versions
//
// PG_BIN, MYSQL_BIN and MARIADB_BIN name the folder of a server's programs. MYSQL_BIN may name
// MariaDB's, so that MySQL's tests run against it. Without them, testenv takes what `make servers`
// installed in /var/tmp/rowrelay-servers-$UID, then what the system has. `make servers-all` adds
// the other supported versions:
//
//	PG_BIN=/var/tmp/rowrelay-servers-$UID/postgresql-14/bin go test ./...  # or postgresql-18
//	MYSQL_BIN=/var/tmp/rowrelay-servers-$UID/mysql-8.0/bin go test ./...   # or mysql-9
//	MYSQL_BIN=/usr/sbin go test ./...                                      # Debian's MariaDB
//
// Under root the servers run as nobody, who must be able to read their programs.
package testenv
