package value

// Decoder turns the raw values of one column into a form that the package comment lists.
// The zero Decoder says that they are in that form already, so that no byte has to be copied.
type Decoder struct {
	// Append appends one value. If the form has no equal for it, Append writes a substitute and exact is false.
	Append func(dst, raw []byte) (out []byte, exact bool, err error)
	// Substitute says, for a warning, what stands in for which values. It is empty if every value has an equal.
	Substitute string
}
