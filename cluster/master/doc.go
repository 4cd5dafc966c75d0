// Package master decides which server owns which part of each table. It is a
// pure state machine: it has no clock, socket or source of randomness, so the
// same inputs give the same plans. Package cluster does its I/O.
//
// # Assignments
//
// An Assignment gives a range of salts, and so every region inside it, to one
// incarnation of a server. Naming salts and not regions lets an owner split a
// region without the master, which halves the assignment once it hears of it.
//
//	          master                 owner              master or operator
//	(none) ──────────► Opening ─────────────► Open ───────────────────────► Closing
//	                     ▲  ▲                                                  │
//	                     │  └──────────── owner, for the next one ─────────────┘
//	                     └─ master, from any state, once the owner's lease has ended
//
// Only its owner takes a range from a live server, and only after closing it.
// So no two servers serve a salt at once, however late anyone's news is.
//
// # Driving a Master
//
// Make a new Master on winning the election, and read the catalog after that.
// Then call Step whenever the view changes, and every second or so. Store each
// Change only if this server is still the master, the view held all Changes
// stored before, and the assignment still has the Change's revision. Any of a
// plan may be lost: the next Step starts again from what is there.
package master
