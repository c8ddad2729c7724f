package config

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"rowrelay/internal/property"
)

// Size is a number of bytes, written like "20GiB". It is also a flag.
type Size int64

// Set parses a size.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || int64(bytes) < 1<<20 {
		return fmt.Errorf(`%q is no size of 1 MiB or more; write it like "500MiB" or "20GiB"`, text)
	}
	*s = Size(bytes)
	return nil
}

func (s *Size) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s))
}

// Type names the flag's value in help.
func (*Size) Type() string { return "size" }

// UnmarshalYAML parses a size.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	if err := s.Set(node.Value); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

// Addresses is a list, or a text with commas.
type Addresses []string

// UnmarshalYAML takes either.
func (a *Addresses) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*a = Addresses{node.Value}
		return nil
	}
	return node.Decode((*[]string)(a))
}

// items takes texts with commas apart.
func (a Addresses) items() Addresses { return property.Items(strings.Join(a, ",")) }

// with adds the items in an environment variable.
func (a Addresses) with(variable string) Addresses {
	return append(slices.Clone(a), os.Getenv(variable)).items()
}
