//go:build !amd64

package vector

func loadPage(p *Page, at int, text []byte) { portableLoadPage(p, at, text) }
