// Package follow reads files that grow, rotate and get compressed, and knows them again by their content.
//
// A name says little about a log, and an inode not much more. So a [Position] holds hashes of the first and the last bytes
// that were read, and belongs to whichever file holds those bytes: the same one, a copy, or a compressed copy. A file that
// is truncated now, and one that was rotated before a restart, are then one case: the position has lost its file, which
// makes it an orphan, and a scan looks for its heir, the file that holds its text now.
//
// Files are polled, since notifications miss too many changes. Where there are any, they only bring a poll forward.
package follow
