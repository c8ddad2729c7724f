// Package sqltext builds the pieces of SQL that every engine spells alike.
package sqltext

import (
	"fmt"
	"strconv"
	"strings"
)

// True is a condition that every row meets. SQLite would take the word TRUE for a column of that name.
const True = "1 = 1"

// List joins parts with commas.
func List(parts []string) string { return strings.Join(parts, ", ") }

// AllOf returns the condition that all of these hold.
func AllOf(conditions []string) string {
	if len(conditions) == 0 {
		return True
	}
	// SQLite limits the depth of an expression, to which each AND in a row adds.
	const longestRun = 100
	if len(conditions) > longestRun {
		half := len(conditions) / 2
		return "(" + AllOf(conditions[:half]) + ") AND (" + AllOf(conditions[half:]) + ")"
	}
	return strings.Join(conditions, " AND ")
}

// Assign returns the list after SET.
func Assign(columns, values []string) string {
	assignments := make([]string, len(columns))
	for i, column := range columns {
		assignments[i] = column + " = " + values[i]
	}
	return List(assignments)
}

// Qualify returns columns with a table's alias before each.
func Qualify(alias string, columns []string) []string {
	qualified := make([]string, len(columns))
	for i, column := range columns {
		qualified[i] = alias + "." + column
	}
	return qualified
}

// Each returns what a function, such as one that quotes, makes of each text.
func Each(texts []string, spell func(string) string) []string {
	spelled := make([]string, len(texts))
	for i, text := range texts {
		spelled[i] = spell(text)
	}
	return spelled
}

// Number reads a value of an integer column that is NOT NULL.
func Number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

// ListSome is [List] for a message, which names only so many parts and counts the rest.
func ListSome(parts []string, most int) string {
	if len(parts) > most {
		return fmt.Sprintf("%s, and %d more", List(parts[:most]), len(parts)-most)
	}
	return List(parts)
}
