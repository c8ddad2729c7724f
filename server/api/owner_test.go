package api

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

func TestAProofIsAskedForAgainIfItsConnectionEnds(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, TokenFile), []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	var proofs atomic.Int32
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == ProofPath:
			if proofs.Add(1) == 1 {
				w.Header().Set("Connection", "close")
			}
			Prove(folder, "secret").ServeHTTP(w, r)
		case r.Header.Get("Authorization") != "Bearer secret":
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer node.Close()

	client := &http.Client{Transport: ownerTransport{&http.Transport{}}}
	response, err := client.Get(node.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || proofs.Load() < 2 {
		t.Fatalf("the reply is %s, after %d proofs", response.Status, proofs.Load())
	}
}
