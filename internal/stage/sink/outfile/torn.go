package outfile

import "bytes"

// This file removes half records where there is no note to cut a file back to. A run that adds to the file would make
// them look like whole ones.

// pageSize divides the length of a file whose writer was killed within a write.
const pageSize = 4096

// wholeRecords returns the length of text up to the last end of a record.
func wholeRecords(text, end []byte) int {
	if i := bytes.LastIndex(text, end); i >= 0 {
		return i + len(end)
	}
	return 0
}

// dropHalfRecord removes what a failed write of text at the offset from has left of its last record, and returns how many
// bytes that is.
func (f *File) dropHalfRecord(from int64, text []byte) int {
	if f.special || f.Mend != nil || f.Verbatim || f.measure() != nil || f.size != from+int64(len(text)) {
		return 0
	}
	whole := wholeRecords(text, f.End)
	if whole == len(text) || f.cut(from+int64(whole)) != nil {
		return 0
	}
	return len(text) - whole
}

// endLastRecord adds the end that the file's last record lacks. If a kill has torn that record, and a job log will send it
// again, it is removed instead.
func (f *File) endLastRecord() error {
	if !f.continues || f.Append || f.packs() || f.size%pageSize != 0 {
		_, err := f.write(f.End, nil)
		return err
	}
	f.warn("%s was left unfinished; going on after its last whole record", f.path)
	page := make([]byte, pageSize+len(f.End))
	for at := f.size - pageSize; at >= 0; at -= pageSize {
		text := page[:min(int64(len(page)), f.size-at)]
		if _, err := f.file.ReadAt(text, at); err != nil {
			return err
		}
		if whole := wholeRecords(text, f.End); whole > 0 {
			return f.cut(at + int64(whole))
		}
	}
	return f.cut(0)
}

func (f *File) noteEnding() {
	if f.unended && !f.special && !f.packs() && f.size%pageSize == 0 {
		f.endsOnPage[f] = true
	} else {
		delete(f.endsOnPage, f)
	}
}

// SeemsTorn reports whether the next run would take the last record of some file for a torn one, since it happens to lack
// its end at the edge of a page. A job log must not count such a record as done.
func (l *lineage) SeemsTorn() bool { return len(l.endsOnPage) > 0 }
