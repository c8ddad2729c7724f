package typemap

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

const fittedSubstitute = "the nearest value that the column holds stands for one that it doesn't"

// Adopt returns the mapping of a table's column into one that the user made.
// Its Convert marks as Substituted what the target would round, and refuses what it would cut.
// If it would refuse every value, the result has a [Column.Mismatch].
func (t Target) Adopt(table *schema.Table, position int, existing Existing) (Column, error) {
	c, err := t.column(table, position)
	if err != nil {
		return Column{}, err
	}
	c.Name = existing.Name
	switch t.Engine {
	case SQLite:
		err = t.adoptInSQLite(&c, sourceSide(c.source, c.userTypes), existing.Type)
	case Postgres:
		err = t.adoptInPostgres(&c, existing.postgresType())
	default:
		err = t.adoptInMySQL(&c, t.mysqlSide(existing))
	}
	if errors.Is(err, errNoValue) {
		mismatch := fmt.Errorf("the column %s is %s, which takes no value of the source's %s", existing.Name, existing.Type, c.source.Native)
		c.Mismatch, c.Identity, c.Substitute = mismatch, false, ""
		c.Convert = func(dst, _ []byte) ([]byte, Outcome, error) { return dst, 0, mismatch }
	} else if err != nil {
		return Column{}, fmt.Errorf("column %s is %s, and the source's is %s: %w", existing.Name, existing.Type, c.source.Native, err)
	}
	c.Type = existing.Type
	c.finish()
	return c, nil
}

func (t Target) usersSide(existing Existing) *side {
	switch t.Engine {
	case SQLite:
		return sqliteSide(existing.Type)
	case Postgres:
		return t.postgresSide(existing.postgresType())
	}
	return t.mysqlSide(existing)
}

// then adds a step that fits a value to the user's type.
func (c *Column) then(fit Converter) {
	if fit == nil {
		return
	}
	if c.Identity {
		c.Convert = nil
	}
	c.Convert, c.Identity = chain(c.Convert, c.unlessKey(fit)), false
	c.mayBeFitted()
}

func (c *Column) mayBeFitted() {
	if c.Substitute == "" {
		c.Substitute = fittedSubstitute
	} else if !strings.HasSuffix(c.Substitute, fittedSubstitute) {
		c.Substitute += "; " + fittedSubstitute
	}
}

// restart forgets rowrelay's own mapping, for one into the user's type.
func (c *Column) restart(from, into *side) {
	// Within these, the servers' own casts keep a value that fits.
	const assignable = numbers | texts | binaries | documents | dates | times | intervals
	*c = Column{
		Name: c.Name, engine: c.engine, origin: c.origin, source: c.source, key: c.key, userTypes: c.userTypes,
		kept: into.Type, family: into.family, Translated: from.family&into.family&assignable == 0,
	}
}

func isNumber(kind schema.Kind) bool {
	switch kind {
	case schema.Int, schema.Decimal, schema.Money, schema.Float32, schema.Float64, schema.Year:
		return true
	}
	return false
}

func isDated(kind schema.Kind) bool {
	return kind == schema.Date || kind == schema.Timestamp || kind == schema.TimestampTZ
}

// respells reports whether a column may read two texts as one value, as it does 7 and 7.0, or a UUID in upper and lower case.
func respells(from, into *side) bool {
	return from.is(texts) && !into.is(texts|enums|sets|binaries)
}

func (t Target) adoptInPostgres(c *Column, into schema.Type) error {
	if into.Native == c.cast {
		return nil
	}
	return t.convertForPostgres(c, into)
}

func (t Target) convertForPostgres(c *Column, declared schema.Type) error {
	from, into := sourceSide(c.source, c.userTypes), t.postgresSide(declared)
	c.restart(from, into)
	c.cast, c.plainEqual = uncutType(&declared), hasPlainEqual(declared.Kind)
	err := t.translate(c, from, into)
	if err != nil {
		return err
	}
	fromMySQL := c.origin == schema.MySQL
	switch {
	case into.is(binaries):
		c.Convert = chain(c.Convert, bytesAsBytea)
	case fromMySQL && from.is(dates) && into.is(dates):
		c.calendarDates()
	case c.Convert != nil && (fromMySQL || from.is(binaries|documents)):
		c.Convert = c.withoutNUL(c.Convert)
		c.Substitute = cmp.Or(c.Substitute, "U+FFFD stands for NUL")
	}
	fitter := t.newFitter(c)
	c.then(fitter.fit(&c.source, into))
	if fitter.opaque != "" {
		c.Substitute = "what the type " + fitter.opaque + " makes of a value stands for it, and may be rounded"
	}
	blurs := into.name == "character" || into.name == "citext" && from.name != "citext"
	// Like text, these may spell one document in two ways. Values of other types each become their own document.
	rereads := into.name == "jsonb" && from.is(binaries|documents)
	c.LooseKey = respells(from, into) || rereads || blurs && from.is(written|sets|binaries)
	c.finish()
	if t.Strict && fitter.opaque == into.Native || t.takesNone(c, eachValue(c.origin, from, into)) {
		return errNoValue
	}
	return nil
}

func (t Target) adoptInMySQL(c *Column, into *side) error {
	from := sourceSide(c.source, c.userTypes)
	loose := into.Kind == schema.Text && into.Collation != "" && into.Collation != c.source.Collation && into.Collation != t.exactCollation()
	if c.native && into.Native == from.Native && into.Charset == from.Charset && t.constraints[c.Name] == (constraint{}) {
		c.LooseKey, c.kept.Collation = loose, into.Collation
		return nil
	}
	c.restart(from, into)
	c.form = mysqlForm(into.Kind)
	// The text of other types has no two values that a collation takes for one.
	c.LooseKey = loose && !from.is(numerals|uuids|addresses|macs|dates|times) || respells(from, into)
	if into.is(texts) && from.is(texts) && into.Charset == from.Charset && into.Charset != "utf8mb4" &&
		into.Base != "char" && declaredBytes(&from.Type, 1) <= declaredBytes(&into.Type, 1) {
		c.Convert = fitByteLength(largeTypeBytes[into.Base])
		return nil
	}
	err := t.translate(c, from, into)
	c.form = mysqlForm(into.Kind)
	if err != nil {
		return err
	}
	if into.is(dates) && from.is(dates) && c.origin == schema.Postgres {
		c.boundedDates(into.Kind)
	}
	fit, err := t.fitMySQL(&c.source, &into.Type)
	if err != nil {
		return err
	}
	c.then(fit)
	c.finish()
	if t.takesNone(c, eachValue(c.origin, from, into)) {
		return errNoValue
	}
	return nil
}

func (t Target) fitMySQL(source, into *schema.Type) (Converter, error) {
	switch into.Kind {
	case schema.Int:
		if source.Kind == schema.Int || source.Kind == schema.Bool {
			return fitInteger(source, into), nil
		}
		return chain(checkDigits(source), chain(zeroForSpecial, fitInteger(source, into))), nil
	case schema.Decimal:
		return chain(checkDigits(source), chain(zeroForSpecial, chain(fitDigits(into), requireSign(into)))), nil
	case schema.Year:
		return chain(checkDigits(source), chain(fitScale(0), requireYear)), nil
	case schema.Float32, schema.Float64:
		return chain(checkDigits(source), chain(t.fitMySQLFloat(source, into), requireSign(into))), nil
	case schema.Bits:
		return chain(exactly(value.AppendPackedBits), bitsAsNumber), nil
	case schema.Text:
		return fitMySQLText(source, into)
	case schema.Bytes:
		return fitBytes(into), nil
	case schema.Enum, schema.Set:
		return fitLabels(source, into), nil
	case schema.JSON:
		return chain(checkJSONKeys(source), chain(checkJSONNumbers, exactJSON)), nil
	case schema.Date:
		return chain(fitDate, t.requireDay(into.Kind)), nil
	case schema.Time, schema.Timestamp, schema.TimestampTZ:
		return t.fitClock(source, into), nil
	}
	return nil, nil
}
