package mytypes

import (
	"strings"

	"rowrelay/applier/internal/typemap"
)

// underflow is the only way to write -0 in MariaDB, which drops the sign of a zero before it narrows a number to a plain FLOAT.
const underflow = "-1e-50"

// mayUnderflow reports whether a column is of the one type in which MariaDB has -0.
func (s *storage) mayUnderflow() bool { return s.mariaDB && s.declared == "float" }

func underflowNegativeZero(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if string(raw) == "-0" {
		return append(dst, underflow...), 0, nil
	}
	return append(dst, raw...), 0, nil
}

func dropZerosSign(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if string(raw) == "-0" {
		return append(dst, '0'), typemap.Substituted, nil
	}
	return append(dst, raw...), 0, nil
}

// fitNegativeZero completes the mapping of a float into MariaDB. As keys 0 and -0 are equal anyway.
func (c *column) fitNegativeZero() {
	if c.mayUnderflow() {
		c.Convert = typemap.Chain(c.Convert, underflowNegativeZero)
		return
	}
	const substitute = "0 stands for -0"
	c.Convert = typemap.Chain(c.Convert, dropZerosSign)
	c.Substitute = strings.TrimPrefix(c.Substitute+"; "+substitute, "; ")
}

// signedFloat reads a FLOAT as a double. MariaDB prints -0 as 0, so that is read as it is written.
func (s *storage) signedFloat(column string) string {
	condition, literal := s.NegativeZero(column)
	if condition == "" {
		return column + " * 1e0"
	}
	return "IF(" + condition + ", " + literal + ", " + column + " * 1e0)"
}

// NegativeZero returns the condition that a column is -0, and what to assign to make it so, if a
// copy from another table may lose that sign. Both are empty for any other column.
func (s *storage) NegativeZero(column string) (condition, literal string) {
	if !s.mayUnderflow() {
		return "", ""
	}
	return "(" + column + " = 0 AND " + typemap.IsNegative(column) + ")", underflow
}

// Carried returns what INSERT selects for a column of the same type, in another table.
func (s *storage) Carried(column string) string {
	if s.mayUnderflow() {
		return s.signedFloat(column)
	}
	return column
}

// Sought returns an operand of Match's kinds as "=" finds it.
func (s *storage) Sought(operand string) string {
	if operand == underflow && s.mayUnderflow() {
		return "-0e0"
	}
	return operand
}
