package sqltarget_test

import (
	"context"
	"strings"
	"testing"

	"rowrelay/testenv"
)

// cure runs the SQL that ends an error's text, as the administrator.
func (r *rig) cure(err error) {
	r.Helper()
	const after = "run: "
	if err == nil {
		r.Fatal("nothing was refused")
	}
	_, statements, found := strings.Cut(err.Error(), after)
	if !found {
		r.Fatalf("want %q in: %v", after, err)
	}
	r.exec(strings.Split(statements, "; ")...)
}

// asPlainUser connects as a new user, who gets only what a refusal asks for.
func (r *rig) asPlainUser() {
	r.Helper()
	user := r.server.NewUser(r.T)
	r.options.URL = r.server.URLAs(user, testenv.Password)
	if r.isMySQL() {
		r.exec("GRANT SELECT ON " + r.server.Name + ".* TO " + user) // or it couldn't log in
	} else {
		r.exec("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	}
	_, err := r.target().Inspect(context.Background())
	r.cure(err)
	_, err = r.target().Inspect(context.Background())
	r.must(err)
}

func TestRefusalsPrintTheirGrant(t *testing.T) {
	conform(t, func(r *rig) {
		r.asPlainUser()
		far := table(1, "far", "id int key")
		far.Name.Namespace = r.newNamespace()
		r.copy(far, "1")
		r.cure(r.faults(true, far.Name.Namespace))
		r.expect("SELECT id FROM "+far.Name.String(), "1")
		if r.isMySQL() { // whose grant is for the whole database
			return
		}
		r.exec("CREATE TABLE items (id int PRIMARY KEY)")
		items := table(2, "items", "id int key")
		r.copy(items, "1")
		r.cure(r.faults(true, "items", "GRANT"))
		r.expect("SELECT * FROM items", "1")
		r.Commit(define(altered(items, "id int key", "n int fill=2")))
		r.cure(r.faults(true, "items", "OWNER"))
		r.expect("SELECT * FROM items", "1|2")
	}, servers...)
}

func TestGrantKeepsWhatAPatternGave(t *testing.T) {
	conform(t, func(r *rig) {
		escaped := strings.ReplaceAll(r.server.Name, "_", `\_`)
		for _, pattern := range []string{escaped, escaped + "%"} {
			user := r.server.NewUser(r.T)
			r.options.URL = r.server.URLAs(user, testenv.Password)
			r.exec("GRANT SELECT, TRIGGER ON `" + pattern + "`.* TO " + user)
			_, err := r.target().Inspect(r.Context())
			r.cure(err)
			_, err = r.target().Inspect(r.Context())
			r.must(err)
			r.has("SELECT count(*) FROM mysql.db WHERE user = '"+user+"' AND insert_priv = 'Y' AND trigger_priv = 'Y'", "1")
		}
	}, onMySQL, onMariaDB)
}

func TestRowSecurityIsAnError(t *testing.T) {
	conform(t, func(r *rig) {
		r.asPlainUser()
		r.exec("CREATE TABLE items (id int PRIMARY KEY)", "GRANT ALL ON items TO PUBLIC")
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		r.catchUp()
		r.exec("ALTER TABLE items ENABLE ROW LEVEL SECURITY")
		r.Commit(remove(items, "1"))
		r.cure(r.faults(true, "items", "row-level security"))
		r.expect("SELECT id FROM items")
	}, onPostgres)
}
