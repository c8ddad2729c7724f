package pgoutput

// Rest returns what hasn't been decoded.
func (m *Message) Rest() []byte { return m.body.Rest() }
