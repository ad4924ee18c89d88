package vector

func loadPage(p *Page, at int, text []byte) {
	if hasAVX2 {
		_ = p.Text[at : at+len(text)] // The assembly checks no bounds.
		loadPageAVX2(&p.Text[at], &p.Specials[at/8], &p.NonDigits[at/8], text)
	} else {
		portableLoadPage(p, at, text)
	}
}

//go:noescape
func loadPageAVX2(dst, specials, nonDigits *byte, text []byte)
