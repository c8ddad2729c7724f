// Command demo starts a PostgreSQL server, writes to it, mirrors it into SQLite and shows the rows arriving.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/sqlitefile"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

type demo struct {
	shop *testenv.Database
	file *sqlitefile.File
	node *relay.Node
}

func run() (err error) {
	fmt.Println("Starting a throw-away PostgreSQL server.")
	server, err := testenv.Launch(testenv.EnginePostgres)
	if err != nil {
		return err
	}
	defer server.Close()
	var d demo
	d.shop, err = server.CreateDatabase("shop")
	if err != nil {
		return err
	}
	d.node, err = relay.NewNode()
	if err != nil {
		return err
	}
	defer d.node.Close()
	d.file, err = sqlitefile.Open(filepath.Join(filepath.Dir(d.node.DataDir), "shop.db"))
	if err != nil {
		return err
	}
	defer d.file.DB.Close()
	d.node.SetMirror(d.shop.URL(), d.file.URL())

	for _, step := range []func() error{
		d.write(`CREATE TABLE orders (id int PRIMARY KEY, item text, total numeric(8,2))`),
		d.write(`INSERT INTO orders VALUES (1, 'kettle', 39.90), (2, 'teapot', 24.50)`),
		d.start, d.show,
		d.write(`INSERT INTO orders VALUES (3, 'sencha', 8.75)`), d.show,
		d.write(`UPDATE orders SET total = total * 0.9`), d.show,
		d.write(`ALTER TABLE orders ADD COLUMN state text DEFAULT 'open'`),
		d.write(`UPDATE orders SET state = 'shipped' WHERE id = 1`), d.show,
		d.kill,
		d.write(`DELETE FROM orders WHERE id = 2`),
		d.write(`INSERT INTO orders VALUES (4, 'two cups', 12.00)`),
		d.start, d.show,
	} {
		if err := step(); err != nil {
			return errors.Join(err, errors.New(d.node.Output()))
		}
	}
	fmt.Println("\nThe copy equals the source. Removing the server and the files.")
	return nil
}

func (d *demo) write(statement string) func() error {
	return func() error {
		fmt.Printf("\npostgres> %s;", statement)
		return d.shop.Run(statement)
	}
}

func (d *demo) start() error {
	fmt.Printf("\n\n$ rowrelay mirror %s sqlite:shop.db", strings.Replace(d.shop.URL(), ":"+testenv.Password, "", 1))
	return d.node.Up()
}

func (d *demo) kill() error {
	fmt.Printf("\n$ kill -9 %d   # rowrelay\n", d.node.Process.PID())
	d.node.Kill()
	return nil
}

// show prints the SQLite table as soon as it equals the source.
func (d *demo) show() error {
	err := testenv.Poll(time.Minute, func() error {
		if d.node.Process.Exited() {
			return testenv.Abort(errors.New("rowrelay ended"))
		}
		return compare.Equal(compare.Server(d.shop), compare.SQLite(d.file.DB))
	})
	if err != nil {
		return err
	}
	const query = `SELECT * FROM orders ORDER BY id`
	rows, err := testenv.QueryRows(d.file.DB, query)
	fmt.Printf("\nsqlite>   %s;\n", query)
	for _, row := range rows {
		fmt.Println("         ", strings.ReplaceAll(row, "|", " | "))
	}
	time.Sleep(time.Second) // for the reader
	return err
}
