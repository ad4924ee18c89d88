package record

import (
	"cmp"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/syntax/table"
	"shellstreaming/internal/record/timeparse"
)

// Syntax names the way in which a record holds its fields.
type Syntax string

// The syntaxes. SyntaxSame stands for the format of another stream, until [Format.Resolve] replaces it.
const (
	SyntaxLines   Syntax = "lines"
	SyntaxJSONL   Syntax = "jsonl"
	SyntaxCSV     Syntax = "csv"
	SyntaxTSV     Syntax = "tsv"
	SyntaxCLF     Syntax = "clf"
	SyntaxSyslog  Syntax = "syslog"
	SyntaxLogfmt  Syntax = "logfmt"
	SyntaxColumns Syntax = "columns"
	SyntaxPattern Syntax = "pattern"
	SyntaxSame    Syntax = "same"
)

// Spec describes a format. It is stored as JSON in stream headers, so its keys never change.
type Spec struct {
	Syntax Syntax `json:"syntax"`

	// Columns names the fields of csv, tsv and columns. While a table has
	// none, its header row is yet to be read.
	Columns []string `json:"columns,omitempty"`
	// Others holds the columns of all the tables that are read together with this one. A column that this table lacks is
	// then null, and not an error.
	Others []string `json:"others,omitempty"`
	Sep    string   `json:"separator,omitempty"`
	// Padded says that blanks around a table's values are not part of them.
	Padded bool `json:"padded,omitempty"`
	// BareNull says that in a table an empty value is null, unless it is in quotes.
	BareNull bool `json:"bare_null,omitempty"`
	// Escape, if set, takes the meaning from a quote or a separator after it in a table.
	Escape string `json:"escape,omitempty"`
	// Verbatim says that an apostrophe before a formula is part of the value, and was not put there to guard a
	// spreadsheet.
	Verbatim bool `json:"verbatim,omitempty"`
	// Header is a table's header row as it was read, without its delimiter.
	Header  []byte `json:"header_row,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	// LogFormat is the web server's own description of a clf line, as nginx or Apache take it.
	LogFormat string          `json:"log_format,omitempty"`
	Types     map[string]Type `json:"types,omitempty"`
	// Nulls holds the texts that stand for null.
	Nulls []string `json:"nulls,omitempty"`

	// Zone is the zone of times that name none, as [timeparse.LoadZone] takes it. Empty is UTC.
	Zone string `json:"zone,omitempty"`
	timeparse.Era
	// Trails is set only by [Format.Bookmark], so that a new cutter can go on where another has stopped.
	Trails []timeparse.Trail `json:"trails,omitempty"`

	// Delimiter ends a line. Empty is a newline.
	Delimiter   string `json:"delimiter,omitempty"`
	RecordLines int    `json:"record_lines,omitempty"`
	RecordStart string `json:"record_start,omitempty"`
	RecordEnd   string `json:"record_end,omitempty"`
	Whole       bool   `json:"whole,omitempty"`
	Input

	// Gone maps each field of a [Context] that an earlier stage has dropped from the batches to the reason and the cure.
	// Asking for such a field is an error, unless the records have their own field of that name.
	Gone map[string]string `json:"gone,omitempty"`
	// Heritage is set in the output of a command, and for [Objects].
	Heritage *Heritage `json:"heritage,omitempty"`

	// Members, if set, names all the fields that the objects of JSON Lines can have.
	Members []string `json:"members,omitempty"`
	// Untyped names the fields of JSON whose strings are text of no declared type. OthersUntyped says that of every
	// field which has no type.
	Untyped       []string `json:"untyped,omitempty"`
	OthersUntyped bool     `json:"others_untyped,omitempty"`
	// OwnBounds says that the records hold those fields of their window that are to be shown, as the rows of aggregates do.
	OwnBounds bool `json:"own_bounds,omitempty"`
	// Dashed names the fields of JSON that come from a log which has "-" for null; see [Format.DashIsNull].
	Dashed []string `json:"dashed,omitempty"`
	// KeyFields names the fields that the keys of the windows were made of. A key must go when one of them does.
	KeyFields []string `json:"key_fields,omitempty"`
}

// Dialect returns how the rows of a table hold their cells, as far as that is known without the header row.
func (s *Spec) Dialect() table.Dialect {
	d := table.Dialect{Sep: lex.Bytes(cmp.Or(s.Sep, ",")), Padded: s.Padded, BareNull: s.BareNull, Guarded: !s.Verbatim}
	if s.Syntax == SyntaxTSV {
		d.Sep, d.Lenient, d.Guarded = lex.Bytes(cmp.Or(s.Sep, "\t")), true, false
	}
	if s.Escape != "" {
		d.Escape, d.Nulls = s.Escape[0], s.Nulls
	}
	return d
}

// Input is the part of a [Spec] that only a cutter needs: what stands around the records of an input, and how far the
// cutter has come. Streams do not carry it. It is stored as JSON in state files, so its keys never change.
type Input struct {
	// Skip is how many lines are yet to be passed over at the start.
	Skip int `json:"skip,omitempty"`
	// NoTitle says that a table's first row after those lines is its header.
	NoTitle bool `json:"no_title,omitempty"`
	// Comment starts the lines that are passed over.
	Comment string `json:"comment,omitempty"`

	// Documents says that JSON values end where their brackets do, and not with their lines.
	Documents bool `json:"documents,omitempty"`
	// Items is the path of the array in each document whose items are the records.
	Items string `json:"items,omitempty"`
	// Route is where in a document the cutter stands.
	Route jsontext.Route `json:"route,omitzero"`

	// OwnHeader says that the table's header row was found in this input.
	OwnHeader bool `json:"own_header,omitempty"`
	// AfterGap says that the table's last row was empty.
	AfterGap bool `json:"after_gap,omitempty"`
}

// IsComment reports whether text starts with a line that is passed over.
func (in *Input) IsComment(text []byte) bool {
	return in.Comment != "" && lex.HasPrefix(text, in.Comment)
}
