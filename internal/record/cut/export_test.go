package cut

const MaxRuns = maxRuns

var ErrCarriageReturns, ErrRunawayQuote = errCarriageReturns, errRunawayQuote
