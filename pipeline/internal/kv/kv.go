// Package kv keeps values as JSON under the keys of a store.
package kv

import (
	"encoding/json"
	"fmt"

	"rowrelay/wal"
)

// Present is the value of a key that only has to exist.
var Present = []byte{1}

// Encode returns a value's JSON. Its type must be one that can't fail to encode.
func Encode[T any](value T) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}

// Put adds a key to a write.
func Put(write *wal.Write, key string, value []byte) {
	if write.Puts == nil {
		write.Puts = map[string][]byte{}
	}
	write.Puts[key] = value
}

// List returns the values of all keys with a prefix, in no order.
func List[T any](store *wal.Store, prefix string) ([]T, error) {
	found, err := store.List(prefix)
	if err != nil {
		return nil, err
	}
	values := make([]T, 0, len(found))
	for key, encoded := range found {
		var value T
		if err := json.Unmarshal(encoded, &value); err != nil {
			return nil, fmt.Errorf("the data folder's key %s is damaged: %w", key, err)
		}
		values = append(values, value)
	}
	return values, nil
}

// Get returns the value of a key that no other key starts with, or the zero value.
func Get[T any](store *wal.Store, key string) (value T, err error) {
	values, err := List[T](store, key)
	if len(values) > 0 {
		value = values[0]
	}
	return value, err
}
