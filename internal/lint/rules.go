//go:build ruleguard

// Package lint holds the project's own checks, which golangci-lint runs.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// conditionChangesState reports an if or a switch that opens with a statement which changes a variable.
// To declare variables there, or to set only err, is allowed. The check initClause finds ++, -- and calls.
func conditionChangesState(m dsl.Matcher) {
	m.Match(`$*_ = $*_`, `$_ += $_`, `$_ -= $_`, `$_ *= $_`, `$_ /= $_`, `$_ %= $_`,
		`$_ |= $_`, `$_ &= $_`, `$_ ^= $_`, `$_ &^= $_`, `$_ <<= $_`, `$_ >>= $_`).
		Where((m["$$"].Node.Parent().Is("IfStmt") || m["$$"].Node.Parent().Is("SwitchStmt")) && !m["$$"].Text.Matches(`^(_, )*err = `)).
		Report(`a condition must not change state: put $$ on a line of its own`)
}
