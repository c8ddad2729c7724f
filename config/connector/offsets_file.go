package connector

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"

	"rowrelay/schema/binread"
)

// Debezium Server's file of offsets is a HashMap of byte arrays, as Java serializes it.
// Each array is JSON after its length in 4 bytes, and keys and values take turns.

var errOffsetsFile = errors.New("it is damaged, or no file of Debezium's offsets")

// offsetInFile returns the offset of the connector with a prefix, or nil if the file has none.
func offsetInFile(content []byte, prefix string) (*Offset, error) {
	if len(content) == 0 {
		return nil, nil
	}
	if !isWholeMap(content) {
		return nil, errOffsetsFile
	}
	partition, _ := json.Marshal(Partition{prefix}) // it can't fail
	afterOurKey := false
	for text := range jsonArrays(content) {
		// A key with a null value is followed by the next key, which is a list or has a schema.
		isValue := text[0] == '{' && !bytes.HasPrefix(text, []byte(`{"schema"`))
		if afterOurKey && isValue {
			var offset Offset
			err := json.Unmarshal(text, &offset)
			return &offset, err
		}
		afterOurKey = bytes.Contains(text, partition)
	}
	return nil, nil
}

// isWholeMap checks Java's magic number and version, and the map's end: an "x" after its last value, a null, or its size of 0.
func isWholeMap(content []byte) bool {
	endsWith := func(last string) bool { return bytes.HasSuffix(content, []byte(last+"x")) }
	return bytes.HasPrefix(content, []byte{0xac, 0xed, 0, 5}) && (endsWith("}") || endsWith("p") || endsWith("\x00\x00\x00\x00"))
}

// jsonArrays yields each JSON object or list that follows its own length. It passes over Java's markup between them.
func jsonArrays(content []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		r := binread.New(content)
		for r.Len() > 0 {
			ahead := r
			length := ahead.Uint32BE()
			text := ahead.Bytes(int(length))
			if len(text) == 0 || text[0] != '[' && text[0] != '{' || !json.Valid(text) {
				r.Skip(1)
				continue
			}
			if !yield(text) {
				return
			}
			r = ahead
		}
	}
}
