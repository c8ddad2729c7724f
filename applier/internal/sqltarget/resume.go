package sqltarget

// resume brings the tables into line with what has changed since the last session.
func (s *session) resume() error {
	for _, t := range s.all() {
		if err := s.payOwed(t.ID); err != nil {
			return blame(t.ID, err)
		}
	}
	if err := s.followNames(); err != nil {
		return err
	}
	return s.followExisting()
}
