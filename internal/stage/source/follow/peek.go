package follow

import "io"

// Peek returns the text from the position on, and leaves f as it is. If that is the file's own bytes, it is also an io.ReaderAt.
func (f *File) Peek() (io.Reader, error) {
	if err := f.open(); err != nil {
		return nil, err
	}
	if base := f.text.base; base >= 0 {
		return io.NewSectionReader(f.file, base+f.Offset, max(0, f.Size-base-f.Offset)), nil
	}
	t, err := f.set.openText(f.file, f.Size)
	if err != nil {
		return nil, err
	}
	_, err = t.measure(f.Offset)
	return t, err
}
