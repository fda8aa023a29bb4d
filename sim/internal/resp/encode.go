// Package resp reads and writes the Redis wire protocol on byte slices.
package resp

import "strconv"

// Simple appends a status reply such as OK.
func Simple(dst []byte, text string) []byte { return line(dst, '+', text) }

// Error appends an error reply. The text starts with its code, such as ERR.
func Error(dst []byte, text string) []byte { return line(dst, '-', text) }

// Int appends an integer.
func Int(dst []byte, n int64) []byte { return number(dst, ':', n) }

// Bulk appends a binary-safe string.
func Bulk(dst []byte, text string) []byte {
	dst = number(dst, '$', int64(len(text)))
	return append(append(dst, text...), '\r', '\n')
}

// Strings appends an array of bulk strings, which is also the form of a request.
func Strings(dst []byte, items ...string) []byte {
	dst = ArrayHeader(dst, len(items))
	for _, item := range items {
		dst = Bulk(dst, item)
	}
	return dst
}

// ArrayHeader starts an array of n items. With -1 it is RESP2's null array.
func ArrayHeader(dst []byte, n int) []byte { return number(dst, '*', int64(n)) }

// MapHeader starts a RESP3 map of n pairs.
func MapHeader(dst []byte, n int) []byte { return number(dst, '%', int64(n)) }

// PushHeader starts a RESP3 push of n items.
func PushHeader(dst []byte, n int) []byte { return number(dst, '>', int64(n)) }

// Null appends RESP3's null.
func Null(dst []byte) []byte { return append(dst, "_\r\n"...) }

// NullBulk appends RESP2's null string.
func NullBulk(dst []byte) []byte { return append(dst, "$-1\r\n"...) }

func number(dst []byte, kind byte, n int64) []byte {
	return append(strconv.AppendInt(append(dst, kind), n, 10), '\r', '\n')
}

// line turns line breaks into spaces, as Redis does, so that text cannot end the reply early.
func line(dst []byte, kind byte, text string) []byte {
	dst = append(dst, kind)
	for _, c := range []byte(text) {
		if c == '\r' || c == '\n' {
			c = ' '
		}
		dst = append(dst, c)
	}
	return append(dst, '\r', '\n')
}
