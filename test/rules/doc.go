// Package rules has tests only. They hold every Go file of the repository to the house rules that no linter has.
// The direction of imports and the length of lines are in .golangci.yml.
//
// The rules read syntax, not types, so they take a second and also see the files behind build tags.
package rules
