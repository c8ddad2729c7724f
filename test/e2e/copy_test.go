package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"rowrelay/testenv"
)

const seededOrders = 1 << 13

func seedShop(t *testing.T, source *testenv.Database) {
	source.Exec(t, fmt.Sprintf(`
		CREATE TABLE orders (id bigint PRIMARY KEY, revision int NOT NULL, total decimal(12,2), placed %s, note text);
		CREATE TABLE visits (page varchar(20), seconds int);
		INSERT INTO orders VALUES (1, 0, 19.99, '2024-02-29 12:00:00.25', 'größe 😀');
		INSERT INTO visits VALUES ('home', 1), ('home', 1), (NULL, 2)`, byEngine(source, "timestamp", "datetime(6)")))
	if isPostgres(source) {
		source.Exec(t, `ALTER TABLE visits REPLICA IDENTITY FULL; ALTER TABLE orders ALTER note SET STORAGE EXTERNAL`)
	}
	for rows := 1; rows < seededOrders; rows *= 2 {
		source.Exec(t, fmt.Sprintf(`INSERT INTO orders SELECT id + %d, 0, total + 0.01, placed, note FROM orders`, rows))
	}
	source.Exec(t, `UPDATE orders SET note = repeat('long ', 1000) WHERE id % 50 = 0`)
}

// writeShop commits one transaction after another until ctx ends. Each leaves a trace that no later one
// hides, so that a gap or a repeat where copy and stream meet shows in the end.
func writeShop(ctx context.Context, source *testenv.Database) error {
	random := rand.New(rand.NewPCG(1, 1))
	for n := 1; ctx.Err() == nil; n++ {
		anyID := func() int { return 1 + random.IntN(seededOrders) }
		_, err := source.DB.Exec(fmt.Sprintf(`BEGIN;
			INSERT INTO orders VALUES (%[1]d, 0, -0.01, NULL, '');
			UPDATE orders SET revision = revision + 1 WHERE id IN (%[2]d, %[3]d);
			UPDATE orders SET id = -id WHERE id = %[4]d;
			DELETE FROM orders WHERE id = %[5]d;
			INSERT INTO visits VALUES ('cart', %[6]d), ('cart', %[6]d), ('gone', %[6]d);
			UPDATE visits SET page = NULL WHERE page = 'cart' AND seconds = %[6]d - 3;
			DELETE FROM visits WHERE page = 'gone' AND seconds = %[6]d - 2;
			COMMIT`, seededOrders+n, anyID(), anyID()/50*50, anyID()/25*25, anyID(), n))
		if err != nil {
			return err
		}
		// A target scans the keyless table for each change to it. At a fixed pace, a slow one would never catch up as that grows.
		pause := time.Duration(sized(80, 20)) * time.Millisecond
		time.Sleep(pause + pause*time.Duration(n)/200)
	}
	return nil
}

func TestWritesDuringTheFirstCopy(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		seedShop(t, source)
		targets := everyTarget(t, testenv.Postgres(t), testenv.MySQL(t))
		stop := meanwhile(t, func(ctx context.Context) error { return writeShop(ctx, source) })
		testenv.Eventually(t, func() error {
			return source.Expect(fmt.Sprint(`SELECT count(*) FROM orders WHERE id = `, seededOrders+1), "1")
		})

		node := startMirror(t, source, targets...)
		node.CatchUp(t)
		stop()
		expectEqual(t, node, source, targets...)
	})
}
