package vector

// rowsAtOnce is how many offsets the assembly reads and writes in one step, whether a row needs them all or not.
const rowsAtOnce = 8

// Rows parts a list of places in text among its lines, so many to a line. It stops when rows is full, or when the last place
// of a line would not be a newline. Each line gets a row of 1+each offsets: its length, and its places counted from its
// start. The last of those is moved back to a carriage return before the newline. It returns how many lines have a row, and
// their size.
//
// text must be shorter than [MaxText], and its places in order. A line has at least one.
func Rows(rows, places []uint16, each int, text []byte) (count, size int) {
	if len(rows) > rowsAtOnce && len(places) > rowsAtOnce {
		count, size = someRows(rows[:len(rows)-rowsAtOnce], places[:len(places)-rowsAtOnce], each, text)
	}
	more, size := portableRows(rows[count*(1+each):], places[count*each:], each, text, uint16(size))
	return count + more, size
}

// portableRows is [Rows] for lines from start on. It returns where the last one ends.
func portableRows(rows, places []uint16, each int, text []byte, start uint16) (count, end int) {
	for ; len(places) >= each && len(rows) > each; places, rows = places[each:], rows[1+each:] {
		own, row := places[:each], rows[1:][:each]
		newline := own[each-1]
		if text[newline] != '\n' {
			break
		}
		for i, place := range own {
			row[i] = place - start
		}
		if newline > start && text[newline-1] == '\r' {
			row[each-1]--
		}
		rows[0], start = newline+1-start, newline+1
		count++
	}
	return count, int(start)
}
