package source

import (
	"os"

	"shellstreaming/internal/record"
)

// columns is all the columns of the tables so far. Where their header rows
// differ, later tools then take a column that one lacks for null, not for a slip of the pen.
type columns struct {
	names  []string
	known  map[string]bool
	differ bool
	// from and to are the last call of among, and its result.
	from, to *record.Format
}

func (c *columns) add(f *record.Format) {
	if c.known == nil {
		c.known = map[string]bool{}
	}
	before := len(c.names)
	for _, name := range f.Names() {
		if !c.known[name] && len(c.names) < record.MaxFields {
			c.known[name], c.names = true, append(c.names, name)
		}
	}
	c.differ = c.differ || before > 0 && (len(c.names) > before || len(f.Names()) < before)
}

// among returns f with the columns of its fellow tables.
func (c *columns) among(f *record.Format) *record.Format {
	if !f.IsTable() {
		return f
	}
	if f != c.from {
		c.add(f)
		c.from, c.to = f, f
		if c.differ {
			c.to = f.WithOthers(c.names)
		}
	}
	return c.to
}

// surveyTables reads the header rows of several files ahead of their turn, which is when any fault is reported.
func (s *run) surveyTables(paths []string) {
	spec := s.Format.Spec()
	spec.Types = nil // they may be for the columns of another file
	untyped, err := record.New(spec)
	if err != nil || !s.Format.IsTable() || spec.Columns != nil || len(paths) < 2 {
		return
	}
	for _, path := range paths {
		if path == "-" || !isRegular(path) {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		r := untyped.NewReader(s.decode(file), s.stage.MaxRecord)
		_, _ = r.Next()
		if r.Format().Known() {
			s.columns.add(r.Format())
		}
		_ = file.Close()
	}
	if s.columns.differ {
		s.Format = s.Format.WithOthers(s.columns.names)
	}
}
