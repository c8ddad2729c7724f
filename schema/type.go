package schema

// Kind is what a column's values mean, whatever the engine calls the type.
type Kind string

// The kinds. A domain has the kind of its base type.
const (
	Bool        Kind = "bool" // PostgreSQL only: MySQL's BOOLEAN is an Int
	Int         Kind = "int"
	Decimal     Kind = "decimal"
	Money       Kind = "money"
	Float32     Kind = "float32"
	Float64     Kind = "float64"
	Text        Kind = "text"
	Bytes       Kind = "bytes"
	Bits        Kind = "bits"
	JSON        Kind = "json"
	UUID        Kind = "uuid"
	Enum        Kind = "enum"
	Set         Kind = "set"
	Year        Kind = "year"
	Date        Kind = "date"
	Time        Kind = "time"
	TimeTZ      Kind = "timetz"
	Timestamp   Kind = "timestamp"   // a wall-clock time: timestamp, DATETIME
	TimestampTZ Kind = "timestamptz" // an instant: timestamptz, MySQL's TIMESTAMP
	Interval    Kind = "interval"
	Geometry    Kind = "geometry" // MySQL's spatial types
	Vector      Kind = "vector"   // MySQL's VECTOR
	Array       Kind = "array"
	Other       Kind = "other" // known by its text alone: ranges, inet, point, xml, composites
)

// Type is a column's type.
type Type struct {
	Kind Kind `json:"kind"`
	// Native is the type as DDL of its own engine spells it, without character
	// set or collation: "numeric(10,2)", "int unsigned", "enum('a','b')". A
	// user-defined type is quoted and qualified: `"kinds"."state"[]`.
	Native string `json:"native"`
	// Base is the catalog's bare name for the type, below any domains:
	// PostgreSQL's typname ("int4", "bpchar", "_text", "hstore") or MySQL's
	// DATA_TYPE ("mediumint", "char", "longblob", "point").
	Base string `json:"base"`
	// Defined names the entry of [Table.Types] that Native refers to, if any,
	// itself or as an array's element.
	Defined *Name `json:"defined,omitempty"`
	// Length is an Int's size in bytes, or the declared limit in characters,
	// bytes, bits or dimensions. 0 means that none is declared.
	Length int `json:"length,omitempty"`
	// Precision is a Decimal's digits. 0 means any number of them, at any scale.
	Precision int `json:"precision,omitempty"`
	// Scale is the digits after the point, of a Decimal or of a time's seconds
	// (6 where PostgreSQL declares none).
	Scale    int  `json:"scale,omitempty"`
	Unsigned bool `json:"unsigned,omitempty"`
	// Charset is MySQL's character set, for Text, Enum and Set.
	Charset string `json:"charset,omitempty"`
	// Collation is always set where Charset is. From PostgreSQL it is set only
	// if the column doesn't use the default.
	Collation string `json:"collation,omitempty"`
	// Labels are an Enum's or a Set's members in order, in UTF-8.
	Labels []string `json:"labels,omitempty"`
	// Element is an Array's element type.
	Element *Type `json:"element,omitempty"`
}

// Form is how a [UserType] is made.
type Form string

// The forms of user-defined type.
const (
	EnumForm       Form = "enum"
	DomainForm     Form = "domain"
	CompositeForm  Form = "composite"
	RangeForm      Form = "range"
	MultirangeForm Form = "multirange"
	ExtensionForm  Form = "extension" // a base type that an extension brings
)

// UserType is a PostgreSQL type that a target may have to create. A domain's
// constraints are left out: the source has already checked them.
type UserType struct {
	Name Name `json:"name"`
	Form Form `json:"form"`
	// Labels are an enum's, in order.
	Labels []string `json:"labels,omitempty"`
	// Of is a domain's base type, a range's subtype or a multirange's range.
	Of *Type `json:"of,omitempty"`
	// Fields are a composite's.
	Fields []Column `json:"fields,omitempty"`
	// Extension is the name of the extension that the type belongs to.
	Extension string `json:"extension,omitempty"`
}
