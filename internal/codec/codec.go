// Package codec holds what the code past a source has to know about the engine that a table came from:
// how to read its raw values, how to show them, and a few traits. Each engine implements [Codec] in a
// folder of its own, and has one line in this file's table.
//
// A target of the source's own engine copies raw values as they are. Any other target decodes them
// to the forms of package value and maps those, so that it needs no code for each source.
package codec

import (
	"rowrelay/internal/codec/mysql"
	"rowrelay/internal/codec/postgres"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

var codecs = map[schema.Engine]Codec{
	schema.Postgres: postgres.Codec{},
	schema.MySQL:    mysql.Codec{},
}

// Codec is one source engine. Its methods take the types and the raw values of that engine's tables.
type Codec interface {
	// TextDecoder returns the decoder to UTF-8 text for a kind that has a text form.
	TextDecoder(t *schema.Type) (value.Decoder, error)
	// KeyDecoder is TextDecoder for a part of a key: distinct values get distinct substitutes.
	KeyDecoder(t *schema.Type) (value.Decoder, error)
	// BytesDecoder returns the decoder to bytes for Bytes and Bits.
	BytesDecoder(t *schema.Type) value.Decoder
	// RawLabels returns the raw value of each label of an Enum, or of each single member of a Set.
	RawLabels(t *schema.Type) []string
	// MaxTextLength returns the most characters that a value has as text, or 0 if no limit is known.
	MaxTextLength(t *schema.Type) int
	// Show returns a value as people would write it. It is for display, and need not be exact.
	Show(t *schema.Type, raw []byte) string

	// DefaultNamespace returns the namespace of unqualified names, given the database in the source's URL.
	DefaultNamespace(database string) string
	// FoldsColumnNames reports whether names of columns are equal whatever their case.
	FoldsColumnNames() bool
	// PadsFractions reports whether a time has as many digits of a second as its type's scale, even if they are zeros.
	PadsFractions() bool
	// ComparesTextByBytes reports whether two values of a Text type are equal only if their bytes are, apart from padding.
	ComparesTextByBytes(t *schema.Type) bool
	// LogPosition spells where a change is in the source's own log. It is empty if that isn't known.
	LogPosition(record *schema.Record) string
}

// For returns an engine's codec. The values of a table without a known engine are taken to be decoded already.
func For(engine schema.Engine) Codec {
	if known, ok := codecs[engine]; ok {
		return known
	}
	return decoded{}
}

// decoded is the codec of values that are in the forms of package value.
type decoded struct{}

func (decoded) TextDecoder(*schema.Type) (value.Decoder, error) { return value.Decoder{}, nil }
func (decoded) KeyDecoder(*schema.Type) (value.Decoder, error)  { return value.Decoder{}, nil }
func (decoded) BytesDecoder(*schema.Type) value.Decoder         { return value.Decoder{} }
func (decoded) RawLabels(t *schema.Type) []string               { return t.Labels }
func (decoded) MaxTextLength(*schema.Type) int                  { return 0 }
func (decoded) Show(_ *schema.Type, raw []byte) string          { return string(raw) }
func (decoded) DefaultNamespace(database string) string         { return database }
func (decoded) FoldsColumnNames() bool                          { return false }
func (decoded) PadsFractions() bool                             { return false }
func (decoded) ComparesTextByBytes(*schema.Type) bool           { return false }
func (decoded) LogPosition(*schema.Record) string               { return "" }
