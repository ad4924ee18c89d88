// Package fresh keeps a command's input in huge pages that are written only once, and lends them to its pipe. That costs
// less than half as much as write(2), for which the kernel takes, counts and frees a page for every 4 KiB.
//
// A command may splice what it was lent onward, and read it at any later time. So a page is never filled again. It is
// unmapped, and the kernel frees it when the last pipe has let go of it.
//
// Where there are no huge pages, or they do not pay, nothing is copied or lent. Any goroutine may call the functions.
package fresh

// Least is the fewest bytes that are worth copying or lending. A trickle never has so many at once, and so maps nothing.
const Least = 64 << 10
