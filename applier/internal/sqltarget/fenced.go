//go:build !unfenced

package sqltarget

const fenced = true
