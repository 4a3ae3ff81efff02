// Package campaign has only tests. They kill and replace the real binary, or the program in shop,
// again and again, and fail its store and its provider, then check the journal against what the world saw.
package campaign
