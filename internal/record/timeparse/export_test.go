package timeparse

const CarriedZone = carriedZone

var (
	SameZone  = sameZone
	ParseAnew = (*Parser).parseAnew
)
