package postgres

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// ddlCase is run on its own table, which "@" stands for, with the columns id, a, b and c and two rows.
type ddlCase struct {
	name   string
	steps  string
	copied bool
}

var ddlCases = []ddlCase{
	{name: "add", steps: `ALTER TABLE @ ADD d text; INSERT INTO @ VALUES (3); ALTER TABLE @ ADD e int[] NOT NULL DEFAULT '{1,2}';
		INSERT INTO @ VALUES (4)`},
	{name: "add_quietly", steps: `ALTER TABLE @ ADD d timestamptz DEFAULT now(), ADD e text DEFAULT '';
		ALTER TABLE @ ALTER e SET DEFAULT 'later'`},
	{name: "drop", steps: `UPDATE @ SET a = 'x'; ALTER TABLE @ DROP a; UPDATE @ SET b = 'y' WHERE id = 1`},
	{name: "drop_then_add", steps: `UPDATE @ SET c = 'x'; ALTER TABLE @ DROP c; INSERT INTO @ VALUES (3);
		ALTER TABLE @ ADD d text DEFAULT 'z'; INSERT INTO @ VALUES (4, 'a', 'b', 'd')`},
	{name: "come_and_go", steps: `ALTER TABLE @ ADD d text; UPDATE @ SET d = 'd'; ALTER TABLE @ DROP d; ALTER TABLE @ ADD e text;
		UPDATE @ SET e = 'e' WHERE id = 1`},
	{name: "swap_columns", steps: `ALTER TABLE @ RENAME a TO x; UPDATE @ SET x = 'x' WHERE id = 1; ALTER TABLE @ RENAME b TO a;
		ALTER TABLE @ RENAME x TO b; INSERT INTO @ VALUES (3, 'p', 'q')`},
	{name: "widen", steps: `ALTER TABLE @ ALTER b TYPE varchar(20); UPDATE @ SET b = 'rather longer' WHERE id = 1;
		ALTER TABLE @ ALTER b TYPE text`},
	{name: "nulls", steps: `ALTER TABLE @ ALTER a SET NOT NULL; UPDATE @ SET b = 'x'; ALTER TABLE @ ALTER a DROP NOT NULL;
		UPDATE @ SET a = NULL`},
	{name: "new_key", steps: `DELETE FROM @ WHERE id = 2; ALTER TABLE @ DROP CONSTRAINT @_pkey, ADD PRIMARY KEY (b, a);
		UPDATE @ SET id = 5; UPDATE @ SET a = 'k'`},
	{name: "full", steps: `ALTER TABLE @ REPLICA IDENTITY FULL; UPDATE @ SET id = id + 5; ALTER TABLE @ REPLICA IDENTITY DEFAULT;
		DELETE FROM @ WHERE id = 6`},
	{name: "truncate", steps: `INSERT INTO @ VALUES (3); TRUNCATE @; INSERT INTO @ VALUES (1)`},
	{name: "rename", steps: `INSERT INTO @ VALUES (3); ALTER TABLE @ RENAME TO @_x; INSERT INTO @_x VALUES (4);
		ALTER TABLE @_x RENAME TO @`},
	{name: "readd", copied: true, steps: `UPDATE @ SET c = 'old'; ALTER TABLE @ DROP c, ADD c text; UPDATE @ SET c = 'new' WHERE id = 1`},
	{name: "borrowed_name", copied: true, steps: `ALTER TABLE @ DROP c, ADD c text; UPDATE @ SET c = 'new' WHERE id = 1;
		ALTER TABLE @ RENAME c TO d`},
	{name: "volatile", copied: true, steps: `ALTER TABLE @ ADD d float8 DEFAULT random(); INSERT INTO @ VALUES (3)`},
	{name: "using", copied: true, steps: `ALTER TABLE @ ALTER a TYPE text USING upper(a)`},
	{name: "retype", copied: true, steps: `INSERT INTO @ VALUES (3); ALTER TABLE @ ALTER id TYPE text USING 'n' || id;
		DELETE FROM @ WHERE id = 'n1'`},
	{name: "vacuumed_default", copied: true, steps: `ALTER TABLE @ ADD d int DEFAULT 7; VACUUM FULL @`},
	{name: "generated", copied: true, steps: `ALTER TABLE @ ADD d int GENERATED ALWAYS AS (id * 2) STORED; INSERT INTO @ VALUES (3)`},
	{name: "retyped_then_dropped", copied: true, steps: `ALTER TABLE @ ALTER a TYPE int USING length(a); UPDATE @ SET b = 'x';
		ALTER TABLE @ DROP a`},
	{name: "rewritten_key_dropped", copied: true, steps: `ALTER TABLE @ ALTER id TYPE int USING 3 - id; DELETE FROM @ WHERE id = 1;
		ALTER TABLE @ DROP id, ADD PRIMARY KEY (a)`},
	{name: "keyless_come_and_go", copied: true, steps: `ALTER TABLE @ REPLICA IDENTITY FULL, DROP CONSTRAINT @_pkey,
		ADD d int DEFAULT 5; DELETE FROM @ WHERE id = 1; ALTER TABLE @ DROP d`},
	{name: "replace", copied: true, steps: `CREATE TABLE @_x (id int PRIMARY KEY); INSERT INTO @_x VALUES (9); UPDATE @ SET a = 'x';
		DROP TABLE @; ALTER TABLE @_x RENAME TO @`},
}

func TestSchemaChanges(t *testing.T) {
	t.Parallel()
	for mode, run := range map[string]func(*rig, ...string){"live": (*rig).live, "offline": (*rig).offline} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			var setup, steps []string
			for _, c := range ddlCases {
				named := strings.NewReplacer("@", "t_"+c.name).Replace
				setup = append(setup, named(`CREATE TABLE @ (id int PRIMARY KEY, a text, b varchar(5), c text);
					INSERT INTO @ VALUES (1, 'a1', 'b1', 'c1'), (2, 'a2', 'b2', 'c2')`))
				steps = append(steps, strings.Split(named(c.steps), ";")...)
			}
			r := newRig(t, setup...)
			r.mirror()
			run(r, steps...)
			for _, c := range ddlCases {
				if !c.copied {
					r.expectCopies(1, "t_"+c.name)
				}
			}
			if mode == "offline" {
				// Event targets get the rows as they were written, though the table had to be copied.
				r.expectChanges("t_retype", "c  > 3|NULL|NULL|NULL", "d n1|ABSENT|ABSENT|ABSENT > ")
			}
		})
	}
}

func TestSwappedTablesNeverShareAName(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE SCHEMA s; CREATE TABLE s.z (n int PRIMARY KEY); CREATE TABLE x (n int PRIMARY KEY);
		CREATE TABLE y (n int PRIMARY KEY); INSERT INTO x VALUES (1)`)
	r.mirror()
	const swap = `ALTER TABLE x RENAME TO w; ALTER TABLE y RENAME TO x; ALTER TABLE w RENAME TO y`
	r.live(swap, `INSERT INTO s.z VALUES (1)`, `ALTER SCHEMA s RENAME TO moved`)
	r.offline(swap, `INSERT INTO x VALUES (2)`, swap, `INSERT INTO x VALUES (3); INSERT INTO moved.z VALUES (2)`, swap)
	r.expectCopies(1, "x", "y", "moved.z")
	names := map[schema.TableID]schema.Name{}
	for _, record := range r.log.Records() {
		if record.Op == schema.Define {
			names[record.Table.ID] = record.Table.Name
		} else if names[1] == names[2] || names[2] == names[3] || names[1] == names[3] {
			t.Fatalf("at record %d the names are %v", record.Seq, names)
		}
	}
}

func TestUserTypesChange(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TYPE size AS ENUM ('s'); CREATE TYPE crate AS (size size);
		CREATE TABLE one (id int PRIMARY KEY, v size); CREATE TABLE many (id int PRIMARY KEY, v size[]);
		CREATE TABLE nested (id int PRIMARY KEY, v crate)`)
	r.mirror()
	insert := func(id int, label string) string {
		return fmt.Sprintf(`INSERT INTO one VALUES (%d, '%s'); INSERT INTO many VALUES (%[1]d, '{%[2]s}');
			INSERT INTO nested VALUES (%[1]d, '(%[2]s)')`, id, label)
	}
	r.live(insert(1, "s"))
	r.live(`ALTER TYPE size ADD VALUE 'm'`, insert(2, "m"))
	r.offline(`ALTER TYPE size ADD VALUE 'l'`, insert(3, "l"))
	r.expectCopies(1, "one", "many", "nested")
	for _, record := range r.log.Records() {
		if record.Op == schema.Insert && len(record.Table.Types[0].Labels) < int(record.After.Values(nil)[0].Data[0]-'0') {
			t.Errorf("a row of %s came before its label", record.Table.Name)
		}
	}
	r.live(`ALTER TYPE size RENAME VALUE 's' TO 'small'`)
	r.offline(`ALTER TYPE crate ADD ATTRIBUTE weight int`)
	r.offline(`ALTER TYPE size ADD VALUE 'xl'`, `INSERT INTO one VALUES (4, 'xl')`, `ALTER TYPE size RENAME VALUE 'xl' TO 'huge'`)
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
		CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (0) TO (10);
		INSERT INTO p VALUES (1, 'a'), (2, 'b')`)
	r.mirror()
	r.live(`CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (10) TO (20); UPDATE p SET id = 11 WHERE id = 1`)
	r.offline(`TRUNCATE p`, `INSERT INTO p VALUES (1, 'c'), (12, 'd')`)
	r.offline(`ALTER TABLE p ADD w int DEFAULT 4`, `CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (20) TO (30)`,
		`INSERT INTO p VALUES (21)`)
	r.expectCopies(1, "p")
	r.live(`CREATE TABLE p3 (w int, v text, id int PRIMARY KEY); INSERT INTO p3 VALUES (1, 'e', 31);
		ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (30) TO (40)`)
	r.live(`UPDATE p SET v = 'f'`, `TRUNCATE p0`)
	r.offline(`ALTER TABLE p DETACH PARTITION p1`, `INSERT INTO p1 VALUES (13)`)
	r.offline(`CREATE TABLE p4 PARTITION OF p FOR VALUES FROM (40) TO (50)`, `INSERT INTO p VALUES (41)`, `DROP TABLE p4`)
	r.offline(`CREATE TABLE p5 PARTITION OF p FOR VALUES FROM (50) TO (60)`, `INSERT INTO p VALUES (51)`, `TRUNCATE p5`)
	r.offline(`ALTER TABLE p DETACH PARTITION p2`, `UPDATE p2 SET v = 'unseen'`,
		`ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (20) TO (30)`)
	r.offline(`CREATE UNLOGGED TABLE p6 PARTITION OF p FOR VALUES FROM (60) TO (70)`, `INSERT INTO p VALUES (61)`,
		`ALTER TABLE p6 SET LOGGED`)
}

func TestPartitionWithItsOwnGeneratedColumn(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE p (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id * 2) STORED) PARTITION BY LIST (id);
		CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1)`)
	r.mirror()
	r.live(`INSERT INTO p VALUES (1)`)
	r.expectCopies(1, "p")
	if pgdb.Version(r.connect()) >= 16 {
		r.offline(`CREATE TABLE p2 PARTITION OF p (g GENERATED ALWAYS AS (id * 3) STORED) DEFAULT`, `INSERT INTO p VALUES (2)`)
		r.live(`INSERT INTO p VALUES (3)`)
	}
}

func TestRowTypesOfTablesAndViews(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE a (n int PRIMARY KEY); CREATE VIEW v AS SELECT 1 AS n;
		CREATE TABLE b (n int PRIMARY KEY, a a, v v, g int GENERATED ALWAYS AS ((a).n) STORED)`)
	r.mirror()
	r.live(`INSERT INTO b VALUES (1, '(2)', '(3)')`)
	r.expectCopies(1, "b")
	if def := r.log.Table("b"); len(def.Types) != 1 || def.Types[0].Name.Local != "a row" || def.Columns[2].Type.Kind != schema.Text {
		t.Errorf("the types are %+v, and the view's is %+v", def.Types, def.Columns[2].Type)
	}
	r.live(`ALTER TABLE a ADD more text`)
}
