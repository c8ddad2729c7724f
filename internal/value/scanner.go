package value

// scanner reads text from the left. A failure sticks, and is asked for once, with done.
type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) done() bool { return !s.failed && len(s.rest) == 0 }

func (s *scanner) accept(text string) bool {
	if s.failed || len(s.rest) < len(text) || string(s.rest[:len(text)]) != text {
		return false
	}
	s.rest = s.rest[len(text):]
	return true
}

func (s *scanner) expect(text string) { s.failed = !s.accept(text) }

func (s *scanner) sign() int64 {
	if s.accept("-") {
		return -1
	}
	s.accept("+")
	return 1
}

// number reads between least and most digits.
func (s *scanner) number(least, most int) uint64 {
	var n uint64
	i := 0
	for ; i < most && i < len(s.rest) && isDigit(s.rest[i]); i++ {
		n = n*10 + uint64(s.rest[i]-'0')
	}
	s.rest = s.rest[i:]
	s.failed = s.failed || i < least
	return n
}

// clock reads HH:MM:SS[.ffffff] as microseconds.
func (s *scanner) clock(hourDigits int) uint64 {
	hours := s.number(2, hourDigits)
	s.expect(":")
	minutes := s.number(2, 2)
	s.expect(":")
	seconds := s.number(2, 2)
	var fraction uint64
	if s.accept(".") {
		before := len(s.rest)
		fraction = s.number(1, 6)
		for range 6 - (before - len(s.rest)) {
			fraction *= 10
		}
	}
	s.failed = s.failed || minutes > 59 || seconds > 59
	return hours*Hour + minutes*Minute + seconds*Second + fraction
}

// quoted reads the rest of a text whose opening quote has been read. It
// allocates only if the text has backslashes.
func (s *scanner) quoted() []byte {
	var unescaped []byte
	start := 0
	for i := 0; i < len(s.rest); i++ {
		switch s.rest[i] {
		case '\\':
			unescaped = append(unescaped, s.rest[start:i]...)
			i++
			start = i
		case '"':
			text := s.rest[start:i:i]
			s.rest = s.rest[i+1:]
			if unescaped != nil {
				return append(unescaped, text...)
			}
			return text
		}
	}
	s.failed = true
	return nil
}
