package record

import "bytes"

// checker tells records that fit a format from rejects.
type checker struct {
	// Fields reads the fields whose text can be wrong, and as much more of a record as its syntax can be wrong in.
	*Fields
	// counts says that a row without quotes is right if it has the right number of separators.
	counts bool
}

// newChecker returns a checker of f's syntax and types. It returns nil if no record can be a reject, or f is not known yet.
func (f *Format) newChecker() *checker {
	if f.syntax.acceptsAll && len(f.spec.Types) == 0 || !f.Known() {
		return nil
	}
	var names []string
	for i, t := range f.types {
		// A line fits a --log-format only if its numbers are numbers.
		checked := f.log != nil && f.spec.LogFormat != "" && t.Kind != Time && len(f.spec.Types) == 0
		if t.Kind > String && t.descent == declared && !checked {
			names = append(names, f.names[i])
		}
	}
	for _, name := range f.Having(f.typed()) {
		if f.column(name) < 0 {
			names = append(names, name)
		}
	}
	x, _ := f.Fields(names...) // f has each of them
	x.times.wary = true
	if f.syntax.check != nil {
		f.syntax.check(x)
	} else {
		x.need, x.keyed = len(f.names), f.syntax.pairs != nil
	}
	return &checker{Fields: x, counts: f.IsTable() && len(names) == 0 && f.spec.Escape == ""}
}

// check returns why rec is a reject, or nil.
func (x *checker) check(rec []byte) error {
	x.times.ResetGuesses()
	switch {
	case x.paths.all && len(x.wants) == 0:
		_, err := x.readJSON(x.begin(rec), x.paths.find)
		return err
	case x.counts && bytes.IndexByte(rec, '"') < 0 && bytes.Count(x.Trim(rec), x.table.sep) == x.need-1:
		return nil
	}
	_, err := x.Read(rec, nil)
	return err
}

// TakeShort reports whether a row has had fewer cells than the table has columns, since the last call.
func (x *checker) TakeShort() (short bool) {
	short, x.short = x.short, false
	return short
}

// Values returns the typed fields of the record just checked.
func (x *checker) Values() []Value { return x.values }
