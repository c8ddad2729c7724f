package connector

import (
	"errors"
	"os"
	"testing"
)

// The file is what Debezium's engine left after it had read from MySQL.
func TestOffsetIsFoundByItsPrefixOrTheFileIsRefused(t *testing.T) {
	content, err := os.ReadFile("testdata/offsets.dat")
	if err != nil {
		t.Fatal(err)
	}
	if o, err := offsetInFile(content, "db_1"); err != nil || o == nil || o.File != "binlog.000001" || o.Position != 17320 {
		t.Errorf("got %+v, %v", o, err)
	}
	if o, err := offsetInFile(content, "db"); o != nil || err != nil {
		t.Errorf("another prefix has %+v, %v", o, err)
	}
	for size := 1; size < len(content); size++ {
		if o, err := offsetInFile(content[:size], "db_1"); !errors.Is(err, errOffsetsFile) {
			t.Errorf("the first %d bytes give %+v, %v", size, o, err)
		}
	}
}
