//go:build unfenced

package sqltarget

// Without the lock, the fence and the compare-and-set, two leaders can write at
// once. A fault campaign builds this to prove that its checker can fail.
const fenced = false
