// Package index is the series dictionary and inverted index of one region.
package index
