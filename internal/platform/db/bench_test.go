package db_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/db/schema"
)

// BenchmarkWrite makes durable writes of one 200-byte row each.
func BenchmarkWrite(b *testing.B) {
	for _, writers := range []int{1, 16, 256} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			d, body := openDatabase(b, dbtest.NewConfig(b)), make([]byte, 200)
			var next atomic.Int64
			var wg sync.WaitGroup
			b.ResetTimer()
			for range writers {
				wg.Go(func() {
					for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
						_, err := d.Exec(b.Context(), `INSERT INTO notes (id, body) VALUES ($1, $2)`, fmt.Sprint(i), body)
						if err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
		})
	}
}

func BenchmarkPointRead(b *testing.B) {
	d := openDatabase(b, dbtest.NewConfig(b))
	mustExec(b, d, insertNote, "a")
	var id string
	for b.Loop() {
		if err := d.QueryRow(b.Context(), `SELECT id FROM notes WHERE id = $1`, "a").Scan(&id); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkReopen opens and closes a database that is up to date.
func BenchmarkReopen(b *testing.B) {
	cfg := dbtest.NewConfig(b)
	dbtest.OpenAt(b, cfg).Close()
	for b.Loop() {
		d, err := db.Open(b.Context(), cfg, schema.Migrations)
		if err != nil {
			b.Fatal(err)
		}
		d.Close()
	}
}
