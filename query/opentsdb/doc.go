// Package opentsdb answers OpenTSDB's HTTP API, but for /api/put and the calls
// about the server itself, which ingest/opentsdb has.
//
// It reads each call's spellings, turns tag filters into matchers for the index,
// and writes the replies. Package compute evaluates sub-queries, and package notes
// keeps UIDs and annotations. Every call runs under the server's query limits.
//
// A UID is assigned only when a reply shows one or a call asks for it. So a name
// counts as known if it has a UID, or if some series in the index has it.
package opentsdb
