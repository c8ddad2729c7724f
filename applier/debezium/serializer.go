package debezium

// Serializer turns a key, a value or a header into bytes. Kafka Connect calls it a converter.
// It is never modified, so targets may share it.
type Serializer interface {
	// IsNull reports whether a datum has no bytes at all, as in a tombstone.
	IsNull(d Datum) bool
	// Append writes a datum of a message for a topic. The datum isn't null.
	Append(dst []byte, topic string, d Datum) ([]byte, error)
}
