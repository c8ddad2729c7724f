package logtest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// Columns returns the names of a table's columns, with spaces between. It is empty if the log lacks the table.
func (l *Log) Columns(name string) string {
	var names []string
	if table := l.Table(name); table != nil {
		for _, column := range table.Columns {
			names = append(names, column.Name)
		}
	}
	return strings.Join(names, " ")
}

// Find names the first record that has a text in its rows or its definition, or returns "".
func (l *Log) Find(text string) string {
	// JSON has a default in base64, whose end depends on what follows.
	encoded := base64.StdEncoding.EncodeToString([]byte(text[:len(text)/3*3]))
	for _, record := range l.Records() {
		if record.Table == nil {
			continue
		}
		definition, _ := json.Marshal(record.Table)
		all := string(record.Before) + string(record.After) + string(definition) + string(record.Table.Metadata)
		if strings.Contains(all, text) || strings.Contains(all, encoded) {
			return fmt.Sprintf("record %d, of %s", record.Seq, record.Table.Name)
		}
	}
	return ""
}
