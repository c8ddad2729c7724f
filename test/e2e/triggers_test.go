package e2e

import (
	"bytes"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

// postgresRentals has a trigger of each kind. All write the table "audit", or stamp a row with a value that never repeats.
const postgresRentals = `
CREATE TABLE audit (id serial PRIMARY KEY, what text);
CREATE TABLE store (id int PRIMARY KEY, manager int NOT NULL, changed timestamp);
CREATE TABLE staff (id int PRIMARY KEY, store int NOT NULL REFERENCES store ON UPDATE CASCADE, login text UNIQUE, changed timestamp);
ALTER TABLE store ADD FOREIGN KEY (manager) REFERENCES staff ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED;
CREATE TABLE language (id int PRIMARY KEY);
CREATE TABLE film (id int PRIMARY KEY, language int REFERENCES language ON UPDATE CASCADE ON DELETE SET NULL, changed timestamp);
CREATE TABLE rental (id int PRIMARY KEY, film int REFERENCES film ON DELETE CASCADE, staff int REFERENCES staff);
CREATE TABLE payment (id int PRIMARY KEY, rental int REFERENCES rental ON DELETE CASCADE, changed timestamp) PARTITION BY RANGE (id);
CREATE TABLE payment_old PARTITION OF payment FOR VALUES FROM (0) TO (100);
CREATE TABLE payment_new PARTITION OF payment DEFAULT;
CREATE TABLE fee (id int PRIMARY KEY);
CREATE TABLE late_fee (PRIMARY KEY (id)) INHERITS (fee);
CREATE RULE route AS ON INSERT TO fee WHERE NEW.id > 10 DO INSTEAD INSERT INTO late_fee VALUES (NEW.id);
CREATE RULE note AS ON DELETE TO fee DO ALSO INSERT INTO audit (what) VALUES ('fee');

CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.changed := clock_timestamp(); RETURN NEW; END';
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.audit (what) VALUES (TG_NAME); RETURN NULL; END';
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON store FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON staff FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON film FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON payment_new FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TRIGGER each_row AFTER INSERT OR UPDATE OR DELETE ON film FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER each_partition AFTER INSERT OR DELETE ON payment FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER each_statement AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON rental EXECUTE FUNCTION note();
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON staff INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();

INSERT INTO store VALUES (1, 1); INSERT INTO staff VALUES (1, 1, 'ann'), (2, 1, 'bob');
INSERT INTO fee VALUES (1), (2), (11)`

const mysqlRentals = `
CREATE TABLE audit (id int AUTO_INCREMENT PRIMARY KEY, what varchar(20));
CREATE TABLE store (id int PRIMARY KEY, manager int, changed datetime(6) DEFAULT now(6) ON UPDATE now(6));
CREATE TABLE staff (id int PRIMARY KEY, store int, login varchar(9) UNIQUE, changed datetime(6) DEFAULT now(6) ON UPDATE now(6),
	FOREIGN KEY (store) REFERENCES store (id) ON UPDATE CASCADE);
INSERT INTO store (id, manager) VALUES (1, 1); INSERT INTO staff (id, store, login) VALUES (1, 1, 'ann'), (2, 1, 'bob');
ALTER TABLE store ADD FOREIGN KEY (manager) REFERENCES staff (id);
CREATE TABLE language (id int PRIMARY KEY);
CREATE TABLE film (id int PRIMARY KEY, language int, changed datetime(6) DEFAULT now(6) ON UPDATE now(6),
	FOREIGN KEY (language) REFERENCES language (id) ON UPDATE CASCADE ON DELETE SET NULL);
CREATE TABLE rental (id int PRIMARY KEY, film int, staff int, FOREIGN KEY (film) REFERENCES film (id) ON DELETE CASCADE);
CREATE TABLE payment (id int PRIMARY KEY, rental int, changed datetime(6), FOREIGN KEY (rental) REFERENCES rental (id) ON DELETE CASCADE);
CREATE TRIGGER stamp BEFORE INSERT ON payment FOR EACH ROW BEGIN SET NEW.changed = now(6); END;
CREATE TRIGGER ` + "`each row`" + ` AFTER INSERT ON film FOR EACH ROW INSERT INTO audit (what) VALUES ('film')`

const fillRentals = `INSERT INTO language VALUES (1), (2); INSERT INTO film (id, language) VALUES (1, 1), (2, 1), (3, 2);
	INSERT INTO rental VALUES (1, 1, 1), (2, 2, 2), (3, 3, 2); INSERT INTO payment (id, rental) VALUES (1, 1), (2, 2), (101, 2), (102, 3)`

// dumpSchema gives a target the source's definitions, with the engine's own programs.
func dumpSchema(t *testing.T, source, target *testenv.Database) {
	t.Helper()
	dump := byEngine(source, source.Client("pg_dump", "--schema-only"), source.Client("mysqldump", "--no-data"))
	load := byEngine(target, target.Client("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1"), target.Client("mysql"))
	script, err := dump.Output()
	must(t, err)
	load.Stdin = bytes.NewReader(script)
	if output, err := load.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestTargetMadeFromADumpGetsTheSourcesValues(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		replica := source.Server.NewDatabase(t)
		source.Exec(t, byEngine(source, postgresRentals, mysqlRentals), fillRentals)
		dumpSchema(t, source, replica)
		from := source.URL()
		if !isPostgres(source) {
			from = userWith(t, source, mysqlReader+`GRANT LOCK TABLES ON $db.* TO $user`)
		}
		to := userWith(t, replica, byEngine(source,
			`GRANT ALL ON SCHEMA public TO $user; GRANT ALL ON ALL TABLES IN SCHEMA public TO $user`,
			`GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, TRIGGER ON $db.* TO $user`))

		refused := relay.Mirror(t, from, to).Finish(t)
		_, cure, found := strings.Cut(strings.TrimSpace(refused.Stderr), "run: ")
		if !found {
			t.Fatalf("want a cure, got %s", refused)
		}
		expectCheck(t, 1, []string{from, to}, cure)
		must(t, replica.Expect(`SELECT id FROM audit UNION ALL SELECT id FROM language`))
		replica.Exec(t, cure)

		node := relay.Mirror(t, from, to)
		expectEqual(t, node, source, serverTarget(replica))
		source.Exec(t, byEngine(source, `INSERT INTO fee VALUES (3), (12); DELETE FROM fee WHERE id = 1`, `SET binlog_row_image = MINIMAL`),
			`UPDATE store SET id = 2`, `UPDATE language SET id = 3 WHERE id = 1`, `DELETE FROM language WHERE id = 2`,
			`UPDATE staff SET login = 'cy', changed = changed WHERE id = 2`, `DELETE FROM film WHERE id = 1`,
			`INSERT INTO film (id) VALUES (4)`, `UPDATE payment SET id = 103 WHERE id = 2`)
		expectEqual(t, node, source, serverTarget(replica))

		replica.Exec(t, byEngine(source, `SET session_replication_role = replica`, `SET foreign_key_checks = 0`),
			`UPDATE staff SET login = concat('x', id)`, `UPDATE staff SET login = 'ann' WHERE id = 2`, `DELETE FROM payment`)
		findings(t, node, 0, "--repair")
		expectEqual(t, node, source, serverTarget(replica))
		source.Exec(t, byEngine(source, `TRUNCATE rental, payment, late_fee`, `TRUNCATE payment`))
		expectEqual(t, node, source, serverTarget(replica))
	})
}

func TestTriggerThatLacksItsTableHoldsTheTarget(t *testing.T) {
	for _, maker := range []string{"rowrelay", "user"} {
		t.Run(maker, func(t *testing.T) {
			forEachEngine(t, func(t *testing.T, source *testenv.Database) {
				replica := source.Server.NewDatabase(t)
				source.Exec(t, createItems)
				if maker == "user" {
					replica.Exec(t, "CREATE TABLE items (id int PRIMARY KEY, name text)")
				}
				node := relay.Mirror(t, source.URL(), replica.URL())
				node.CatchUp(t)
				replica.Exec(t, byEngine(source,
					`CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
						AS 'BEGIN INSERT INTO public.audit VALUES (NEW.id); RETURN NULL; END';
					CREATE TRIGGER note AFTER INSERT ON items FOR EACH ROW EXECUTE FUNCTION note()`,
					`CREATE TRIGGER note AFTER INSERT ON items FOR EACH ROW INSERT INTO audit VALUES (NEW.id)`))

				source.Exec(t, "INSERT INTO items VALUES (3, 'three')")
				node.Await(t, relay.Mentioning("the target refuses table"))
				node.Await(t, relay.Mentioning("audit"))

				replica.Exec(t, "CREATE TABLE audit (id int)")
				node.CatchUp(t)
				must(t, replica.Expect(itemsQuery, "1 one", "2 two", "3 three"))
				must(t, replica.Expect("SELECT id FROM audit", "3"))
			})
		})
	}
}
