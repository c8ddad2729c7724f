package connect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"rowrelay/cluster"
	"rowrelay/config"
	"rowrelay/pipeline"
)

// httpError is an error with its status code.
type httpError struct {
	code    int
	message string
}

func (e httpError) Error() string { return e.message }

func badRequest(format string, arguments ...any) error {
	return httpError{http.StatusBadRequest, fmt.Sprintf(format, arguments...)}
}

func codeOf(err error) int {
	if known, is := errors.AsType[httpError](err); is {
		return known.code
	}
	if errors.Is(err, config.ErrLimit) {
		return http.StatusBadRequest
	}
	// Clients repeat a call after a conflict, which is what Connect answers during a rebalance.
	if errors.Is(err, pipeline.ErrRestarting) || errors.Is(err, cluster.ErrNotLeader) || errors.Is(err, cluster.ErrNoLeader) {
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

// Refuse writes an error as Connect does.
func Refuse(w http.ResponseWriter, code int, message string) {
	_ = reply(w, code, struct {
		Code    int    `json:"error_code"`
		Message string `json:"message"`
	}{code, message})
}

// reply always returns nil, so that a handler can end with it.
func reply[T any](w http.ResponseWriter, code int, body T) error {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
	return nil
}

// acknowledge answers with no body, unless the command has failed.
func acknowledge(w http.ResponseWriter, code int, commandErr error) error {
	if commandErr == nil {
		w.WriteHeader(code)
	}
	return commandErr
}

func decode[T any](w http.ResponseWriter, r *http.Request) (body T, err error) {
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, config.MaxSize))
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &body)
	}
	if err != nil {
		return body, badRequest("the body must be JSON of the route's shape, and of at most %d bytes: %v", config.MaxSize, err)
	}
	return body, nil
}

// scalar is a property's value. Numbers and flags are taken as their text.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	// An object or a list gets the decoder's own error.
	if text[0] == '"' || text[0] == '{' || text[0] == '[' {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}
