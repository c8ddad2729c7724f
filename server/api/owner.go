package api

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// A command finds a node's own token by asking whatever listens at the address for its data folder. The answer comes with
// a proof that the listener has the token in that folder already, and only then is the token sent, on the same connection.
// The proof covers both ends of the connection, so it is of no use to a listener that passes the question on to a real node.

const (
	// TokenFile is the name of the file in a data folder that has the token which the node made.
	TokenFile = "token"
	// ProofPath is where a node with such a token answers.
	ProofPath = "/owner"

	maxProofSize = 16 << 10
	// maxProofs bounds the connections that one request is tried on.
	maxProofs = 5
)

type proof struct {
	Folder string `json:"folder"`
	MAC    []byte `json:"mac"`
}

func macOf(token, challenge, caller, node string) []byte {
	mac := hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(mac, "%q %q %q", challenge, caller, node)
	return mac.Sum(nil)
}

// Prove answers a command's challenge. The token must be random, since its proof would allow guesses offline.
func Prove(folder, token string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		own := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
		writeJSON(w, http.StatusOK, proof{folder, macOf(token, r.FormValue("challenge"), r.RemoteAddr, own.String())})
	})
}

// ownerTransport adds the token to a request if the node proves to be one whose folder this user may read.
type ownerTransport struct{ base *http.Transport }

func (o ownerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil {
		return o.base.RoundTrip(request)
	}
	for range maxProofs {
		conn, socket, err := o.dial(request)
		if err != nil {
			return nil, err
		}
		token := provenToken(conn, socket, request)
		if token == "" {
			_ = conn.Close()
			return o.base.RoundTrip(request)
		}
		// On a busy machine net/http may give a connection up after its first reply, and the proof is lost with it.
		if conn.Reserve() != nil {
			_ = conn.Close()
			continue
		}
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
		request.Close = true // the connection ends with the reply
		return conn.RoundTrip(request)
	}
	return nil, errors.New("the connection closes after each reply")
}

func (o ownerTransport) dial(request *http.Request) (conn *http.ClientConn, socket net.Conn, err error) {
	transport := &http.Transport{TLSClientConfig: o.base.TLSClientConfig}
	transport.DialContext = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return socket, err
	}
	to := request.URL
	conn, err = transport.NewClientConn(request.Context(), to.Scheme, net.JoinHostPort(to.Hostname(), cmp.Or(to.Port(), to.Scheme)))
	return conn, socket, err
}

// provenToken is empty unless the connection's other end has shown that it has the token.
func provenToken(conn *http.ClientConn, socket net.Conn, request *http.Request) string {
	caller := socket.LocalAddr().String()
	node := socket.RemoteAddr().String()
	if !IsLoopback(hostOf(node)) {
		return ""
	}
	challenge := rand.Text()
	url := request.URL.Scheme + "://" + request.URL.Host + ProofPath + "?challenge=" + challenge
	question, err := http.NewRequestWithContext(request.Context(), http.MethodGet, url, nil)
	if err != nil {
		return ""
	}
	response, err := conn.RoundTrip(question)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	var answer proof
	encoded, err := io.ReadAll(io.LimitReader(response.Body, maxProofSize))
	if err != nil || json.Unmarshal(encoded, &answer) != nil || answer.Folder == "" {
		return ""
	}
	token := ReadToken(answer.Folder)
	if !hmac.Equal(answer.MAC, macOf(token, challenge, caller, node)) {
		return ""
	}
	return token
}

// ReadToken returns the token in a data folder. It is empty if there is none that this user may read.
func ReadToken(folder string) string {
	path := filepath.Join(folder, TokenFile)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxProofSize {
		return ""
	}
	content, _ := os.ReadFile(path) // it is empty if that fails
	return strings.TrimSpace(string(content))
}
