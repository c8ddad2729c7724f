// Package schema is rowrelay's data model: tables, column types, rows, the
// records of a change log, and their encoding. It does no I/O.
//
// A value stays in its source's own lossless form, the same from a copy and from the stream, and is
// decoded only for a target that needs another form. Each engine's package below internal/codec lists its forms.
package schema
