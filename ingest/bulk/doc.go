// Package bulk loads history, whatever it is read from.
//
// A Loader gathers samples by series, packs them into parcels, and sends those
// in parallel while its caller reads on. Store is the other end: it writes one
// parcel to a table. The two run in one process for a file that is posted to the
// server, and in two for the halite command.
//
// A series always travels in the same lane, and a lane sends one parcel at a
// time. So of two values for one instant, the later in the input wins.
package bulk
