//go:build !unsliced

package slicing

// On says that tables are copied in slices.
const On = true
