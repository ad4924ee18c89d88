package source

import "shellstreaming/internal/frame"

// generate passes on the generator's records.
func (s *run) generate() error {
	const longest = 128 // bytes of a record
	s.out.header.OneInput = true
	if s.Max != Unlimited && s.Rate == 0 {
		s.out.header.Size = s.Max // each record has a byte at least
	}
	if err := s.start(); err != nil {
		return err
	}
	in := &input{name: "gen"}
	for {
		before := s.slept
		limit, err := s.allowance()
		if err != nil {
			return err
		}
		if s.Generator.Spec == "time" { // the clock is a live input
			s.out.live = true
			s.out.waited += s.slept - before
		}
		recs, first := frame.Records{Data: s.buf[:0]}, s.out.records
		for ; len(recs.Data) < batchBytes-longest && recs.Count < limit; recs.Count++ {
			recs.Data = append(s.Generator.Append(recs.Data, first+uint64(recs.Count)), '\n')
		}
		s.pace.sent += recs.Count
		if err := s.out.add(in, span{Records: recs, line: first + 1, exact: true, follows: true}); err != nil {
			return err
		}
		if err := s.tick(); err != nil {
			return err
		}
	}
}
