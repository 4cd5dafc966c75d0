// Package auth knows who a caller is and what they may do: the principals of
// an auth file, their credentials and their grants. It knows no protocol.
//
// A Policy is immutable but for what it remembers of passwords, so a reload
// swaps a pointer. No secret is kept, and no error quotes one: a token is known
// by its SHA-256, which suffices for a random value, and a password by bcrypt.
package auth
