// Package export streams raw series as text, in constant memory.
//
// It has two halves. Read runs in the regions, and yields parcels. A Writer
// turns parcels into one of the text formats. For an HTTP client both run in the
// server. The halite command takes the parcels as Frames and runs the Writer
// itself, so that the text, which is up to twenty times larger, crosses no socket.
package export
