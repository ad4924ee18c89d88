// Package follow reads files that grow, rotate and get compressed, and knows them again by their content.
//
// A name says little about a log, and an inode not much more. So a [Position]
// holds hashes of the first and the last bytes that were read, and belongs to
// whichever file holds those bytes: the same one, a copy, or a compressed copy.
// A file that is truncated now, and one that was rotated before a restart, are
// then one case: a position has lost its file, and a scan finds the heir.
//
// Files are polled. Where the system tells of changes, that only brings a poll forward.
package follow
