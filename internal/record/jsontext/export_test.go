package jsontext

// RecordsToAdapt is after how many like records a finder must have their outline.
const RecordsToAdapt = maxCredit + outlineEvery

// FitsOutline reports whether x can read text by its outline.
func (x *Finder) FitsOutline(text []byte) bool { return x.outline.read(text, x.Spans) }
