// Package schema is rowrelay's data model: tables, column types, rows, the
// records of a change log, and their encoding. It does no I/O.
//
// A value stays in its source's own lossless form, the same from a copy and
// from the stream, and is parsed only for a target that needs another form.
//
// From PostgreSQL it is the type's text output in UTF-8, with DateStyle
// "ISO, YMD", TimeZone UTC, IntervalStyle postgres, bytea_output hex,
// extra_float_digits 3, lc_monetary C and search_path pg_catalog.
//
// From MySQL and MariaDB it depends on the column's [Kind]:
//
//	Int, Year          decimal digits, unpadded: -5, 2024, 0
//	Decimal            plain digits with exactly Scale of them after the point
//	Float32, Float64   strconv's shortest 'g' form at that width
//	Text               the stored bytes, in Type.Charset; CHAR without its padding
//	Bytes              the stored bytes; BINARY(n) with its padding
//	Bits               big-endian, in (Length+7)/8 bytes
//	Enum               the label's number in decimal, from 1; 0 is the invalid value
//	Set                the members' bit mask in decimal
//	Date               2024-02-29; zero and impossible dates as stored
//	Time               [-]HH:MM:SS, up to 838 hours, and exactly Scale fraction digits
//	Timestamp          DATETIME: 2024-02-29 13:00:00, and exactly Scale fraction digits
//	TimestampTZ        TIMESTAMP: the same, in UTC
//	JSON               UTF-8, exactly as MySQL prints the document
//	Geometry           a little-endian SRID of four bytes, then WKB
//	Vector             little-endian float32s
//	UUID, Other        as the server prints it (MariaDB's UUID, INET4 and INET6)
package schema
