package mysql_test

import (
	"fmt"
	"os/user"
	"testing"

	"rowrelay/testenv"
)

func TestASourceAtASocket(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		if server.Engine == testenv.EngineMariaDB { // whose account must have the system's name, which may be root
			server = testenv.StartServer(t, server.Engine)
		}
		m := newMirror(t, server, fruit)
		account := m.as("SELECT, LOCK TABLES ON $db.*", replication)
		m.options.URL = fmt.Sprintf("mysql://%s:%s@localhost/%s?socket=%s", account, testenv.Password, m.db.Name, server.Socket())
		m.start().live("DELETE FROM fruit WHERE id = 1")
		m.expectIs(m.db.URL(), true)

		if server.Engine == testenv.EngineMySQL {
			m.offline(fmt.Sprintf("ALTER USER %s IDENTIFIED WITH sha256_password BY '%s'", account, testenv.Password))
		}

		// The log goes on by TCP, and then as the system's user, who needs no password.
		m.options.URL = m.db.URL()
		m.offline("INSERT INTO fruit (id) VALUES (3)")
		system, err := user.Current()
		if err != nil {
			t.Fatal(err)
		}
		account = system.Username
		create := fmt.Sprintf(`CREATE USER IF NOT EXISTS '%s'@localhost;
			ALTER USER '%[1]s'@localhost IDENTIFIED VIA unix_socket OR mysql_native_password USING PASSWORD('%s')`, account,
			testenv.Password)
		if server.Engine == testenv.EngineMySQL {
			account = "by_" + m.db.Name
			create = fmt.Sprintf("CREATE USER %s@localhost IDENTIFIED WITH auth_socket AS '%s'", account, system.Username)
			m.db.Exec(t, "INSTALL PLUGIN auth_socket SONAME 'auth_socket.so'")
			defer m.db.Exec(t, "DROP USER "+account+"@localhost; UNINSTALL PLUGIN auth_socket")
		}
		m.db.Exec(t, create, "GRANT ALL ON *.* TO '"+account+"'@localhost")
		m.options.URL = fmt.Sprintf("mariadb://%s@/%s?unix_socket=%s", account, m.db.Name, server.Socket())
		m.offline("INSERT INTO fruit (id) VALUES (4)")
		m.expectStreamed("fruit")
	})
}
