package weblog

import (
	"slices"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// variable is a variable in a server's format.
type variable struct {
	source string // as the format spells it
	name   string
	// role is the name that clf has for the same field, if any. If several variables have one role, the first of those
	// with the lowest rank gets the name.
	role string
	rank int

	class class
	typ   Type
	// layout is the strftime layout of a variable that is a time or a part of one.
	layout string
	// next is the text that follows it in each line.
	next string
}

// roleRequest stands for method, path and protocol.
const roleRequest = "request"

var (
	intType    = Type{Kind: value.Int}
	floatType  = Type{Kind: value.Float}
	timeType   = Type{Kind: value.Time}
	looseInt   = Type{Kind: value.Int, Loose: true}
	looseFloat = Type{Kind: value.Float, Loose: true}
)

// nginxRoles holds the variables of nginx that clf has a name for.
var nginxRoles = map[string]variable{
	"remote_addr":     {role: "host", class: classAddress},
	"remote_user":     {role: "user", class: classUser},
	"time_local":      {role: "time", class: classStamp, typ: timeType},
	"time_iso8601":    {role: "time", class: classISO, typ: timeType},
	"msec":            {role: "time", rank: 1, class: classDecimal, typ: floatType},
	"request":         {role: roleRequest, class: classRequest},
	"request_method":  {role: "method", rank: 1, class: classWord},
	"request_uri":     {role: "path", rank: 1, class: classURL},
	"server_protocol": {role: "protocol", rank: 1, class: classWord},
	"status":          {role: "status", class: classStatus, typ: intType},
	"body_bytes_sent": {role: "bytes", class: classCount, typ: intType},
	"http_referer":    {role: "referer", class: classURL},
	"http_user_agent": {role: "agent"},
}

// nginxVar describes a variable of nginx. One that is not listed is text.
func nginxVar(name string) variable {
	v := nginxRoles[name]
	v.source, v.name = "$"+name, name
	switch name {
	case "bytes_sent", "bytes_received", "request_length", "connection", "connection_requests", "pid",
		"remote_port", "server_port", "realip_remote_port", "proxy_protocol_port", "proxy_protocol_server_port", "proxy_port",
		"connections_active", "connections_reading", "connections_writing", "connections_waiting", "limit_rate",
		"tcpinfo_rtt", "tcpinfo_rttvar", "tcpinfo_snd_cwnd", "tcpinfo_rcv_space", "ssl_client_v_remain":
		v.class, v.typ = classCount, intType
	case "request_time", "connection_time", "session_time", "gzip_ratio":
		v.class, v.typ = classDecimal, floatType
	case "content_length", "http_content_length", "sent_http_content_length", "upstream_http_content_length":
		v.class, v.typ = classURL, looseInt
	case "upstream_status", "upstream_response_length", "upstream_bytes_received", "upstream_bytes_sent":
		v.class, v.typ = classList, looseInt
	case "upstream_response_time", "upstream_connect_time", "upstream_header_time", "upstream_queue_time",
		"upstream_first_byte_time", "upstream_session_time":
		v.class, v.typ = classList, looseFloat
	case "upstream_addr":
		v.class = classList
	case "server_addr", "realip_remote_addr", "proxy_protocol_addr", "proxy_protocol_server_addr":
		v.class = classAddress
	case "host", "server_name", "hostname", "proxy_host", "scheme", "https", "http2", "http3", "pipe", "is_args", "protocol",
		"request_id", "request_completion", "nginx_version", "upstream_cache_status", "limit_req_status", "limit_conn_status",
		"ssl_protocol", "ssl_cipher", "ssl_curve", "ssl_session_id", "ssl_session_reused":
		v.class = classWord
	case "http_host", "args", "query_string":
		v.class = classURL
	case "http_x_forwarded_for", "proxy_add_x_forwarded_for", "http_x_real_ip", "http_cf_connecting_ip":
		v.class = classProxies
	}
	return v
}

// apacheVar describes a directive of Apache. Directives have no names, so each gets the name of nginx's variable for the
// same thing.
func apacheVar(letter, arg, modifiers string) (variable, bool) {
	key := strings.Map(func(r rune) rune {
		if r < 0x80 && !lex.IsLetter(byte(r)) && !lex.IsDigit(byte(r)) {
			return '_'
		}
		return r
	}, strings.ToLower(arg))
	if prefix, named := apachePrefixes[letter]; named && key != "" {
		if prefix == "" {
			return variable{name: key}, true
		}
		return nginxVar(prefix + key), true
	}
	switch {
	case letter == "h" && arg == "c":
		return variable{name: "peer_host", class: classWord}, true
	case letter == "a" && arg == "c":
		return variable{name: "peer_addr", role: "host", rank: 2, class: classAddress}, true
	case letter == "T" && (key == "ms" || key == "us"):
		return variable{name: "request_time_" + key, class: classCount, typ: intType}, true
	case letter == "p" && (key == "remote" || key == "local"):
		return variable{name: key + "_port", class: classCount, typ: intType}, true
	case letter == "P" && (key == "tid" || key == "hextid"):
		return variable{name: key, class: classWord}, true
	case letter == "s" && !strings.Contains(modifiers, ">"):
		return variable{name: "original_status", role: "status", rank: 1, class: classStatus, typ: intType}, true
	case letter == "t":
		return apacheTime(arg), true
	}
	if v, known := apacheOnly[letter]; known {
		return v, true
	}
	name, known := apacheNames[letter]
	return nginxVar(name), known
}

var (
	// apacheNames holds the directives that are just like a variable of nginx.
	apacheNames = map[string]string{
		"A": "server_addr", "b": "body_bytes_sent", "B": "body_bytes_sent", "f": "request_filename", "I": "request_length",
		"p": "server_port", "P": "pid", "q": "query_string", "r": "request", "s": "status", "u": "remote_user", "v": "server_name",
	}
	// apacheOnly holds the directives that nginx has no variable just like.
	apacheOnly = map[string]variable{
		"h":   {name: "remote_host", role: "host", class: classWord},
		"a":   {name: "remote_addr", role: "host", rank: 1, class: classAddress},
		"m":   {name: "request_method", role: "method", rank: 1, class: classURL},    // logged even where the request is not one
		"H":   {name: "server_protocol", role: "protocol", rank: 1, class: classURL}, // likewise
		"l":   {name: "remote_logname", role: "ident", class: classWord},
		"O":   {name: "bytes_sent", role: "bytes", rank: 1, class: classCount, typ: intType}, // in Debian's combined format
		"U":   {name: "uri", role: "path", rank: 2},
		"T":   {name: "request_time", class: classCount, typ: intType},
		"D":   {name: "request_time_us", class: classCount, typ: intType},
		"k":   {name: "keepalive_requests", class: classCount, typ: intType},
		"S":   {name: "bytes_transferred", class: classCount, typ: intType},
		"^FB": {name: "first_byte_time_us", class: classCount, typ: intType},
		"V":   {name: "vhost", class: classWord},
		"X":   {name: "connection_status", class: classWord},
		"L":   {name: "log_id", class: classWord},
		"R":   {name: "handler", class: classURL},
	}
	// apachePrefixes holds the directives whose argument is their name, each with the prefix that the name gets.
	apachePrefixes = map[string]string{
		"i": "http_", "o": "sent_http_", "C": "cookie_", "^ti": "trailer_", "^to": "sent_trailer_", "e": "", "n": "", "x": "", "c": "",
	}
)

// apacheTime describes %{arg}t, which may be only a part of a time.
func apacheTime(arg string) variable {
	v := variable{name: "time", role: "time", typ: timeType}
	if arg == "end" || strings.HasPrefix(arg, "end:") {
		v.name, v.rank = "end_time", 1
	}
	if side, rest, _ := strings.Cut(arg, ":"); side == "begin" || side == "end" {
		arg = rest
	}
	switch arg {
	case "", "%d/%b/%Y:%H:%M:%S %z", "%d/%b/%Y:%T %z":
		v.class = classStamp
	case "sec":
		v.name, v.rank, v.class, v.typ, v.layout = arg, 2, classCount, intType, "%s"
	case "msec", "usec":
		v.name, v.rank, v.class, v.typ = arg, 2, classCount, intType
	case "msec_frac", "usec_frac":
		return variable{name: arg, class: classCount, layout: "%f"}
	default:
		if timeparse.CheckLayout(arg) != nil {
			return variable{name: "time_text"}
		}
		v.class, v.layout = classLayout, arg
	}
	return v
}

// joinTime joins the next variable to v, if the two are parts of the same time, and reports whether it has.
func (v *variable) joinTime(after variable) bool {
	if v.layout == "" || v.layout == "%f" || after.layout == "" || timeparse.Overlap(v.layout, after.layout) {
		return false
	}
	v.layout += strings.ReplaceAll(v.next, "%", "%%") + after.layout
	v.source, v.next = v.source+v.next+after.source, after.next
	v.class, v.typ = classLayout, timeType
	return true
}

// join makes one field of v and the variable after it, where nothing stands between them to tell them apart.
func (v *variable) join(after variable) {
	name := v.name + "_" + after.name
	joined := variable{source: v.source + after.source, name: name, next: after.next}
	if name == "uri_query_string" || name == "uri_is_args_args" || name == "uri_is_args_query_string" {
		joined.role, joined.rank = "path", 2
	}
	*v = joined
}

func (v *variable) isHost() bool {
	return slices.Contains([]string{"host", "http_host", "server_name", "vhost", "proxy_host", "server_port"}, v.name)
}

func (v *variable) isPath() bool {
	return v.name == "request_uri" || v.name == "uri" || strings.HasPrefix(v.name, "uri_")
}
