package weblog

import (
	"bytes"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
)

// class says what a server can write for a variable.
type class uint8

// The classes up to classRooted can hold nearly anything, since a client chooses it.
const (
	classText    class = iota
	classUser          // Apache writes an empty one as ""
	classRequest       // it usually ends with a protocol
	classURL           // it usually has no blank
	classProxies       // it is usually a list of addresses
	classRooted        // a path that follows a host at once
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

func (c class) isTime() bool { return c >= classStamp }

var (
	wordBytes    = lex.NewByteSet(func(c byte) bool { return c > ' ' && c != '"' })
	hostBytes    = lex.NewByteSet(func(c byte) bool { return wordBytes[c] && c != '/' })
	countBytes   = lex.NewByteSet(func(c byte) bool { return lex.IsDigit(c) || c == '-' })
	decimalBytes = lex.NewByteSet(func(c byte) bool { return countBytes[c] || c == '.' })
	addressBytes = lex.NewByteSet(func(c byte) bool { return decimalBytes[c] || lex.IsLetter(c) || c == ':' || c == '%' })
	productBytes = lex.NewByteSet(func(c byte) bool { return lex.IsLetter(c) || c == '-' })
	methodBytes  = lex.NewByteSet(func(c byte) bool { return productBytes[c] || c == '_' })
	capitals     = lex.NewByteSet(func(c byte) bool { return c >= 'A' && c <= 'Z' })
)

// classBytes holds what the values of a class are made of. The classes that it lacks have other rules.
var classBytes = map[class]*lex.ByteSet{
	classWord: wordBytes, classHost: hostBytes, classAddress: addressBytes,
	classCount: countBytes, classStatus: countBytes, classDecimal: decimalBytes,
}

// span returns the length of the longest value that text can start with.
func (step *step) span(text []byte) int {
	if step.set != nil {
		return step.set.Span(text)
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
		if n, ok := timeparse.LayoutLength(text, step.layout); ok {
			return n
		}
	case classList:
		return listSpan(text)
	default:
		if step.raw {
			return len(text)
		}
		end := lex.ClosingQuote(text, 0)
		switch {
		case end < 0:
			return len(text)
		case end == 0 && step.class == classUser && lex.HasPrefix(text, `""`) && lex.HasPrefix(text[2:], step.next):
			return 2
		}
		return end
	}
	if lex.HasPrefix(text, "-") {
		return 1
	}
	return 0
}

func listSpan(text []byte) int {
	for n := 0; ; {
		n += wordBytes.Span(text[n:])
		switch {
		case n > 0 && lex.HasPrefix(text[n-1:], ", "):
			n += len(" ")
		case lex.HasPrefix(text[n:], " : "):
			n += len(" : ")
		default:
			return n
		}
	}
}

// fits reports whether the server can have written value, which is within the step's span.
func (step *step) fits(value []byte) bool {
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
		return lex.IsDigit(value[0]) && lex.IsDigit(value[len(value)-1]) || bytes.IndexByte(value, ':') >= 0
	case classStatus:
		return isStatus(value)
	case classCount:
		return lex.SkipDigits(value, 0) == len(value) && len(value) <= mostDigits
	case classDecimal:
		point := lex.SkipDigits(value, 0)
		hasFraction := point+1 < len(value) && value[point] == '.' && lex.SkipDigits(value, point+1) == len(value)
		return point > 0 && point <= mostDigits && (point == len(value) || hasFraction)
	}
	return true
}

// isUsual reports whether an ordinary client would have sent value. That decides where a line can be read in several ways.
func (step *step) isUsual(value []byte) bool {
	if step.class > classRooted || len(lex.NilIfDash(value)) == 0 {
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
		return lex.IsAddress(value) && listSpan(value) == len(value) && value[len(value)-1] != ','
	}
	return true
}
