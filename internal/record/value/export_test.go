package value

var ParseShort = parseShort

// Rank returns the place of k in the order of kinds.
func (k Kind) Rank() byte { return k.rank() }
