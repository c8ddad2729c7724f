package connect

import "rowrelay/applier/debezium/internal/javajson"

// Message is one record for a topic.
type Message struct {
	Topic string
	// FirstPartition says that it goes to partition 0, whatever its key.
	FirstPartition bool
	Key, Value     Datum
	Headers        []Header
}

// Header is one of a message's headers.
type Header struct {
	Name  string
	Value Datum
}

// Datum is a value with its schema. Its zero value is no value at all, as in a tombstone.
type Datum struct {
	Schema *Schema
	// JSON is nil for a null. A struct's members are in the order of the schema's fields.
	JSON []byte
}

// Text returns a datum of a string that is never null.
func Text(text string) Datum { return Datum{Schema: textSchema, JSON: []byte(javajson.Quote(text))} }

// textSchema has its JSON from the start, so that goroutines may share it.
var textSchema = &Schema{Type: "string", written: `{"type":"string","optional":false}`}

// Fields appends the JSON of each of a struct's fields.
func (d Datum) Fields(dst [][]byte) [][]byte {
	start := len(dst)
	dst = javajson.Members(dst, d.JSON)
	count := (len(dst) - start) / 2
	for i := range count {
		dst[start+i] = dst[start+2*i+1]
	}
	return dst[:start+count]
}
