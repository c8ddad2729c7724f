package mysql_test

import (
	"testing"

	"rowrelay/testenv"
)

func TestDefinitionsThatLackSomethingAreCompletedAtTheStart(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, `CREATE TABLE short (id int PRIMARY KEY); CREATE TABLE loose (a int NOT NULL, b int NOT NULL);
			CREATE TABLE whole (id int PRIMARY KEY, n int UNIQUE); INSERT INTO short VALUES (1); INSERT INTO whole VALUES (1, 1)`).start()
		m.offline(`ALTER TABLE whole ADD logged int DEFAULT 3, ADD UNIQUE (logged, n)`,
			`SET sql_log_bin = 0; ALTER TABLE short ADD unseen int DEFAULT 7; ALTER TABLE loose ADD PRIMARY KEY (a, b);
				SET sql_log_bin = 1`)
		m.expect("short", "1|7")
		if key := m.log.Table("loose").Key; len(key) != 2 {
			t.Errorf("loose has the key %v", key)
		}
		m.expectStreamed("whole")
	})
}
