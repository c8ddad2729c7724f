package retryable

import (
	"errors"
	"fmt"
	"testing"
)

func TestOnlyAMarkedErrorIsRetryable(t *testing.T) {
	if !Is(fmt.Errorf("copy items: %w", Error("altered"))) || Is(errors.New("altered")) || Is(nil) {
		t.Fatal("the mark must count anywhere in a chain, and nothing else may")
	}
}
