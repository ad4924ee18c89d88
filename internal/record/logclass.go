package record

import (
	"bytes"
	"strings"
)

// logClass says what a server can write for a variable.
type logClass uint8

// The classes up to classRooted can hold nearly anything, since a client chooses it.
const (
	classText    logClass = iota
	classUser             // Apache writes an empty one as ""
	classRequest          // it usually ends with a protocol
	classURL              // it usually has no blank
	classProxies          // it is usually a list of addresses
	classRooted           // a path that follows a host at once
	classWord
	classHost // a word that a path follows at once
	classAddress
	classCount
	classStatus
	classDecimal
	classList   // a word for each server that was tried: "502, 502 : 200"
	classStamp  // 04/Mar/2026:10:00:00 +0100
	classISO    // 2026-03-04T10:00:00+01:00
	classLayout // a time in the layout of its variable
)

func (c logClass) isTime() bool { return c >= classStamp }

// byteSet says which bytes belong to a set.
type byteSet [256]bool

func newByteSet(has func(c byte) bool) *byteSet {
	var set byteSet
	for c := range set {
		set[c] = has(byte(c))
	}
	return &set
}

// span returns how many bytes at the start of text are in the set.
func (set *byteSet) span(text []byte) int {
	for i, c := range text {
		if !set[c] {
			return i
		}
	}
	return len(text)
}

var (
	wordBytes    = newByteSet(func(c byte) bool { return c > ' ' && c != '"' })
	hostBytes    = newByteSet(func(c byte) bool { return wordBytes[c] && c != '/' })
	countBytes   = newByteSet(func(c byte) bool { return isDigit(c) || c == '-' })
	decimalBytes = newByteSet(func(c byte) bool { return countBytes[c] || c == '.' })
	addressBytes = newByteSet(func(c byte) bool { return decimalBytes[c] || isLetter(c) || c == ':' || c == '%' })
)

// classBytes holds what the values of a class are made of. The classes that it lacks have other rules.
var classBytes = map[logClass]*byteSet{
	classWord: wordBytes, classHost: hostBytes, classAddress: addressBytes,
	classCount: countBytes, classStatus: countBytes, classDecimal: decimalBytes,
}

// span returns the length of the longest value that text can start with.
func (step *logStep) span(text []byte) int {
	if step.set != nil {
		return step.set.span(text)
	}
	switch step.class {
	case classStamp:
		if n := len("04/Mar/2026:10:00:00 +0100"); len(text) >= n && text[2] == '/' && text[11] == ':' && text[20] == ' ' {
			return n
		}
	case classISO:
		if n := len("2026-03-04T10:00:00+01:00"); len(text) >= n && text[4] == '-' && text[10] == 'T' {
			return n
		}
	case classLayout:
		if n, ok := LayoutLength(text, step.layout); ok {
			return n
		}
	case classList:
		return listSpan(text)
	default:
		if step.raw {
			return len(text)
		}
		end := closingQuote(text, 0)
		switch {
		case end < 0:
			return len(text)
		case end == 0 && step.class == classUser && hasPrefix(text, `""`) && hasPrefix(text[2:], step.next):
			return 2
		}
		return end
	}
	if hasPrefix(text, "-") {
		return 1
	}
	return 0
}

func listSpan(text []byte) int {
	for n := 0; ; {
		n += wordBytes.span(text[n:])
		switch {
		case n > 0 && hasPrefix(text[n-1:], ", "):
			n += len(" ")
		case hasPrefix(text[n:], " : "):
			n += len(" : ")
		default:
			return n
		}
	}
}

// fits reports whether the server can have written value, which is within the step's span.
func (step *logStep) fits(value []byte) bool {
	const mostDigits = 18 // so that it is sure to be an int
	if len(value) == 0 {
		return step.optional || step.class < classRooted || step.class == classWord || step.class == classHost || step.class == classList
	}
	if len(value) == 1 && value[0] == '-' {
		return step.class != classRooted || !step.optional
	}
	switch step.class {
	case classUser: // a dash beside it is more likely a field that the format lacks
		return !hasLoneDash(value)
	case classWord, classHost, classList:
		return value[len(value)-1] != '\\' || !strings.HasPrefix(step.next, `"`)
	case classRooted:
		return value[0] == '/' || string(value) == "*"
	case classAddress:
		return isDigit(value[0]) && isDigit(value[len(value)-1]) || bytes.IndexByte(value, ':') >= 0
	case classStatus:
		return isStatus(value)
	case classCount:
		return skipDigits(value, 0) == len(value) && len(value) <= mostDigits
	case classDecimal:
		point := skipDigits(value, 0)
		return point > 0 && point <= mostDigits && (point == len(value) || value[point] == '.' && point+1 < len(value) && skipDigits(value, point+1) == len(value))
	}
	return true
}

// isUsual reports whether an ordinary client would have sent value. That decides where a line can be read in several ways.
func (step *logStep) isUsual(value []byte) bool {
	if step.class > classRooted || len(dashless(value)) == 0 {
		return true
	}
	if hasLoneDash(value) || step.raw && bytes.IndexByte(value, '"') >= 0 {
		return false
	}
	switch step.class {
	case classRequest:
		return bytes.Count(value, []byte{' '}) == 2 && isProtocol(value[bytes.LastIndexByte(value, ' ')+1:])
	case classURL:
		return bytes.IndexByte(value, ' ') < 0
	case classProxies:
		return isAddress(value) && listSpan(value) == len(value) && value[len(value)-1] != ','
	}
	return true
}
