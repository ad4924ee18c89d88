package timeparse

import (
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// usualEpoch is the quick way to the time of n and so many billionths. It takes the counts of seconds, milliseconds,
// microseconds or nanoseconds from 2001 to 2286, none of which can be a date such as 20260304.
func (p *Parser) usualEpoch(n, billionths int64) (value.Value, bool) {
	var unix, nsec int64
	switch {
	case p.Wary:
		return value.Value{}, false
	case 1e9 <= n && n < 1e10:
		unix, nsec = n, billionths
	case 1e12 <= n && n < 1e13:
		unix, nsec = n/1e3, n%1e3*1e6+billionths/1e3
	case 1e15 <= n && n < 1e16:
		unix, nsec = n/1e6, n%1e6*1e3+billionths/1e6
	case 1e18 <= n:
		unix, nsec = n/1e9, n%1e9
	default:
		return value.Value{}, false
	}
	return value.OfUnix(unix, int(nsec), p.zone.at(unix)), true
}

// readUsualEpoch is usualEpoch for a number as text.
func (p *Parser) readUsualEpoch(text []byte) (value.Value, bool) {
	n, point := lex.LeadingNumber(text)
	switch {
	case point == 0 || text[0] == '0':
		return value.Value{}, false
	case point == len(text):
		return p.usualEpoch(n, 0)
	}
	fraction, places := lex.LeadingNumber(text[point+1:])
	if text[point] != '.' || places == 0 || places > 9 || point+1+places != len(text) {
		return value.Value{}, false
	}
	return p.usualEpoch(n, fraction*lex.PowerOfTen(9-places))
}
