package property

// Definition describes a property to the forms that Kafka Connect's clients show.
type Definition struct {
	Name string
	// Type is Connect's name for it, such as "STRING".
	Type     string
	Required bool
	// Default is empty if there is none.
	Default string
	Meaning string
}

// Mandatory defines a text that must be set.
func Mandatory(name, meaning string) Definition {
	return Definition{Name: name, Type: "STRING", Required: true, Meaning: meaning}
}

// Optional defines a property that may be left out.
func Optional(name, typeName, byDefault, meaning string) Definition {
	return Definition{Name: name, Type: typeName, Default: byDefault, Meaning: meaning}
}
